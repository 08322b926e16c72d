// Where an ARM instruction may jump. A target has bit 0 set if it is Thumb code. This shares
// nothing with the unwinder's decoders, which the stepping tests check.
#pragma once

#include <cstring>

#include "unwind/risc/encoding.hpp"

namespace stillpoint::testing::machine {

template <typename T = Word>
T value_at(Address at) {
  T value;
  std::memcpy(&value, pointer_to(at), sizeof value);
  return value;
}

// The program counter is the last of a list.
inline Address last_loaded(Address base, Word list, bool ascends, bool offsets_first) {
  const Address highest = ascends ? base + 4 * (__builtin_popcount(list) - 1) : base;
  return value_at(highest + (!offsets_first ? 0 : ascends ? 4 : -4));
}

inline Decoded decode_a32(Address at, Word word, const Context& context) {
  const auto get = [&](unsigned low) {
    return field(word, low, 4) == cpu::kPc ? at + 8 : context.get(field(word, low, 4));
  };
  const auto jump = [&](Address target) -> Decoded {
    return {target, field(word, 28, 4) >= 14 ? Decoded::kAlwaysJumps : Decoded::kOrdinary};
  };
  const Address relative = at + 8 + 4 * signed_field(word, 0, 24);
  const Word shifted = get(0) << field(word, 7, 5);
  if (field(word, 25, 7) == 0b1111101) return jump(relative + 2 * field(word, 24, 1) + 1);
  if (field(word, 28, 4) == 15) return {};
  if (field(word, 25, 3) == 0b101) return jump(relative);
  if ((word & 0x0fffffd0) == 0x012fff10) return jump(get(0));
  if ((word & 0x0e108000) == 0x08108000) {
    return jump(last_loaded(get(16), field(word, 0, 16), field(word, 23, 1), field(word, 24, 1)));
  }
  if ((word & 0x0c50f000) == 0x0410f000) {
    const Word offset = field(word, 25, 1) != 0 ? shifted : field(word, 0, 12);
    return jump(value_at(get(16) + field(word, 24, 1) * (field(word, 23, 1) ? offset : -offset)));
  }
  if ((word & 0x0ff0f070) == 0x0080f000) return jump(get(16) + shifted);
  if ((word & 0x0ff0f070) == 0x01a0f000) return jump(shifted);
  if ((word & 0x0f800ff0) != 0x01800f90) return {};
  return {.kind = field(word, 20, 1) != 0 ? Decoded::kLoadLinked : Decoded::kStoreConditional};
}

inline Address narrow_target(Address at, Word half, const Context& context) {
  const Address operand = context.get(field(half, 3, 4));
  if (half == 0x4778) return at + 4;  // bx pc
  if ((half & 0xff00) == 0x4700) return operand;
  if ((half & 0xff87) == 0x4687) return operand | 1;
  if ((half & 0xff87) == 0x4487) return (at + 4 + operand) | 1;
  if ((half & 0xff00) == 0xbd00) return last_loaded(context.sp(), field(half, 0, 9), true, false);
  if ((half & 0xf500) == 0xb100) return at + 5 + 2 * field(half, 3, 5) + 64 * field(half, 9, 1);
  if ((half & 0xf000) == 0xd000 && half < 0xde00) return at + 5 + 2 * signed_field(half, 0, 8);
  return (half & 0xf800) == 0xe000 ? at + 5 + 2 * signed_field(half, 0, 11) : 0;
}

inline Address wide_target(Address at, Word first, Word second, const Context& context) {
  const Word rn = field(first, 0, 4);
  const Address base = rn == cpu::kPc ? at + 4 : context.get(rn);
  const Address index = context.get(field(second, 0, 4));
  const Word sign = field(first, 10, 1);
  const Word j1 = field(second, 13, 1);
  const Word j2 = field(second, 11, 1);
  if ((first & 0xf800) == 0xf000 && (second & 0x8000) != 0) {
    const Address from = at + 4 + 2 * field(second, 0, 11);
    if ((second & 0x5000) == 0) {
      if (field(first, 7, 3) == 7) return 0;
      return (from + (-sign << 20 | j2 << 19 | j1 << 18 | field(first, 0, 6) << 12)) | 1;
    }
    const Address target = from + (-sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 |
                                   field(first, 0, 10) << 12);
    return (second & 0x1000) != 0 ? target | 1 : align_down(target, 4);
  }
  if ((first & 0xfff0) == 0xe8d0 && (second & 0xffe0) == 0xf000) {
    return at + 5 +
           2 * (field(second, 4, 1) != 0 ? value_at<std::uint16_t>(base + 2 * index)
                                         : value_at<std::uint8_t>(base + index));
  }
  if ((first & 0xfe50) == 0xe810 && (second & 0x8000) != 0) {
    return last_loaded(base, second, field(first, 7, 1), field(first, 8, 1));
  }
  if ((first & 0xff70) != 0xf850 || second >> 12 != cpu::kPc) return 0;
  if (field(first, 7, 1) != 0) return value_at(align_down(base, 4) + field(second, 0, 12));
  if (field(second, 11, 1) == 0) return value_at(base + (index << field(second, 4, 2)));
  const Word offset = field(second, 0, 8);
  return value_at(base + field(second, 10, 1) * (field(second, 9, 1) ? offset : -offset));
}

// A trap in an IT block would be conditional, so the block is one step.
inline Decoded decode_thumb(Address at, Word word, const Context& context) {
  const Word first = field(word, 0, 16);
  const Word second = word >> 16;
  if ((first & 0xff00) == 0xbf00 && field(first, 0, 4) != 0) {
    Decoded block{.bytes = 2};
    for (Word mask = field(first, 0, 4); mask != 0; mask = field(mask << 1, 0, 4)) {
      const Decoded member = decode_thumb(at + block.bytes, value_at(at + block.bytes), context);
      block = {member.target, member.kind == Decoded::kAlwaysJumps ? block.kind : member.kind,
               block.bytes + member.bytes};
    }
    return block;
  }
  if (first < 0xe800) {
    const Address target = narrow_target(at, first, context);
    const bool is_conditional = (first & 0xf000) == 0xd000 || (first & 0xf500) == 0xb100;
    return {target, target != 0 && !is_conditional ? Decoded::kAlwaysJumps : Decoded::kOrdinary, 2};
  }
  if (value_at<std::uint16_t>(at + 4) == 0xf3bf && (first & 0xfff0) == 0xe8d0 &&
      (second & 0xff) == 0x7f) {
    return {};  // ldrexd and then a barrier are just a load.
  }
  if ((first & 0xffe0) == 0xe840 || ((first & 0xffe0) == 0xe8c0 && (second & 0x40) != 0)) {
    return {.kind = field(first, 4, 1) != 0 ? Decoded::kLoadLinked : Decoded::kStoreConditional};
  }
  const Address target = wide_target(at, first, second, context);
  const bool is_conditional = (first & 0xf800) == 0xf000 && (second & 0x5000) == 0;
  return {target, target != 0 && !is_conditional ? Decoded::kAlwaysJumps : Decoded::kOrdinary};
}

}  // namespace stillpoint::testing::machine
