// The Thumb instructions that bear on a frame, from the ARMv7-A manual's chapter A6. A wide one is
// taken as a word with its first half on top. The decoder's state is the rest of an IT block: a bit
// for each instruction, set if it is skipped.
#include <bit>

#include "unwind/arm/transfers.hpp"

namespace stillpoint::arm {
namespace {

bool is_wide(std::uint32_t first_half) { return first_half >= 0xe800; }

std::uint32_t wide_at(const Path& path, Address at) {
  return std::rotl(path.read<std::uint32_t>(at), 16);
}

bool is_wide_call(std::uint32_t word) { return (word & 0xf800c000) == 0xf000c000; }
bool is_narrow_call(std::uint32_t half) { return (half & 0xff87) == 0x4780; }

Address long_branch_offset(std::uint32_t word) {
  const std::uint32_t sign = field(word, 26, 1);
  const std::uint32_t high = (field(word, 13, 1) ^ sign ^ 1) << 1 | (field(word, 11, 1) ^ sign ^ 1);
  return sign_extended(
      sign << 24 | high << 22 | field(word, 16, 10) << 12 | field(word, 0, 11) << 1, 25);
}

Address conditional_branch_offset(std::uint32_t word) {
  return sign_extended(field(word, 26, 1) << 20 | field(word, 11, 1) << 19 |
                           field(word, 13, 1) << 18 | field(word, 16, 6) << 12 |
                           field(word, 0, 11) << 1,
                       21);
}

std::uint32_t expand_immediate(std::uint32_t bits) {
  constexpr std::uint32_t kPatterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
  if (bits < 0x400) return field(bits, 0, 8) * kPatterns[bits >> 8];
  return std::rotr(0x80 | field(bits, 0, 7), static_cast<int>(bits >> 7));
}

void begin_if_then(Path& path, std::uint32_t half) {
  const bool holds = field(half, 4, 4) == 14 || path.toss();
  const unsigned count = 4 - std::countr_zero(field(half, 0, 4));
  for (unsigned i = 0; i < count; ++i) {
    const bool is_then = flag(half, 4 - i) == flag(half, 4);
    path.decoder_state |= (is_then != holds ? 1U : 0U) << i;
  }
}

bool ends_thread(const Path& path, Address at) {
  return path.read<std::uint16_t>(at - 2) == 0x2701 || wide_at(path, at - 4) == 0xf04f0701;
}

// A computed goto first sets the Thumb bit of its target.
bool is_goto(const Path& path, Address at, unsigned number) {
  return (wide_at(path, at - 4) & 0xfff0ffff) == (0xf0400001 | number << 8);
}

Step step_miscellaneous(Path& path, Address at, std::uint32_t half) {
  const std::uint32_t list = field(half, 0, 8);
  if ((half & 0x0f00) == 0) {
    const std::uint32_t bytes = 4 * field(half, 0, 7);
    return move(path, kSp, kSp, flag(half, 7) ? -bytes : bytes);
  }
  if ((half & 0x0500) == 0x0100) {  // cbz, cbnz
    return path.jump_if(path.toss(), at + 4 + (field(half, 9, 1) << 6 | field(half, 3, 5) << 1));
  }
  if ((half & 0x0e00) == 0x0400) return transfer_list(path, kPush, list | field(half, 8, 1) << kLr);
  if ((half & 0x0e00) == 0x0c00) return transfer_list(path, kPop, list | field(half, 8, 1) << kPc);
  if ((half & 0x0f00) == 0x0f00 && field(half, 0, 4) != 0) begin_if_then(path, half);
  return Step::kWentOn;
}

Step step_narrow(Path& path, Address at, std::uint32_t half) {
  const unsigned low = field(half, 8, 3);
  const std::uint32_t immediate = field(half, 0, 8);
  const unsigned to = field(half, 7, 1) << 3 | field(half, 0, 3);
  const unsigned from = field(half, 3, 4);
  if (is_narrow_call(half)) return call(path);
  if ((half & 0xff00) == 0x4700) return is_goto(path, at, from) ? Step::kCalled : leave(path);
  if ((half & 0xff00) == 0x4600) return move(path, to, from);
  if ((half & 0xff00) == 0x4400) return overwrite(path, to);
  if ((half & 0xf000) == 0x3000)
    return move(path, low, low, flag(half, 11) ? -immediate : immediate);
  if ((half & 0xf800) == 0xa800) return move(path, low, kSp, 4 * immediate);
  if ((half & 0xf000) == 0x9000) {
    return transfer(path, {kSp, flag(half, 11), true, true, false}, 4 * immediate, low, low);
  }
  if ((half & 0xf000) == 0xb000) return step_miscellaneous(path, at, half);
  if ((half & 0xff00) == 0xde00) return Step::kLost;  // udf
  if ((half & 0xff00) == 0xdf00) return ends_thread(path, at) ? Step::kEndedThread : Step::kWentOn;
  if ((half & 0xf000) == 0xd000) {
    return path.jump_if(path.toss(), at + 4 + sign_extended(immediate << 1, 9));
  }
  return path.jump_if((half & 0xf800) == 0xe000,
                      at + 4 + sign_extended(field(half, 0, 11) << 1, 12));
}

Step step_branch(Path& path, std::uint32_t word) {
  if (is_wide_call(word)) return call(path);
  if (flag(word, 12)) return path.jump_if(true, path.pc + long_branch_offset(word));
  if (field(word, 22, 4) < 14) {
    return path.jump_if(path.toss(), path.pc + conditional_branch_offset(word));
  }
  return (word & 0xfff0f000) == 0xf7f0a000 ? Step::kLost : Step::kWentOn;  // udf
}

Step step_immediate(Path& path, std::uint32_t word) {
  const unsigned to = field(word, 8, 4);
  const unsigned from = field(word, 16, 4);
  const std::uint32_t bits = field(word, 26, 1) << 11 | field(word, 12, 3) << 8 | field(word, 0, 8);
  if (to == kPc) return Step::kWentOn;  // A comparison.
  if ((word & 0x03e00000) == 0x01000000) return move(path, to, from, expand_immediate(bits));
  if ((word & 0x03e00000) == 0x01a00000) return move(path, to, from, -expand_immediate(bits));
  if ((word & 0x03f00000) == 0x02000000) return move(path, to, from, bits);
  if ((word & 0x03f00000) == 0x02a00000) return move(path, to, from, -bits);
  return overwrite(path, to);
}

Step step_word_access(Path& path, std::uint32_t word) {
  const unsigned base = field(word, 16, 4);
  const unsigned number = field(word, 12, 4);
  const bool loads = flag(word, 20);
  if (flag(word, 23) || base == kPc) {
    return transfer(path, {base, loads, true, true, false}, field(word, 0, 12), number, number);
  }
  if (!flag(word, 11)) return loads && number == kPc ? Step::kLost : Step::kWentOn;
  const Access access{base, loads, flag(word, 9), flag(word, 10), flag(word, 8)};
  return transfer(path, access, field(word, 0, 8), number, number);
}

Step step_wide(Path& path, std::uint32_t word) {
  const Access access{field(word, 16, 4), flag(word, 20), flag(word, 23), flag(word, 24),
                      flag(word, 21)};
  if ((word & 0xffffffe0) == 0xe8dff000) {  // tbb, tbh: the first case will do.
    const Address distance =
        flag(word, 4) ? path.read<std::uint16_t>(path.pc) : path.read<std::uint8_t>(path.pc);
    return path.jump_if(true, path.pc + 2 * distance);
  }
  if ((word & 0xfe400000) == 0xe8000000) return transfer_list(path, access, field(word, 0, 16));
  if ((word & 0xfe400000) == 0xe8400000 && (access.offsets_first || access.writes_back)) {
    return transfer(path, access, 4 * field(word, 0, 8), field(word, 12, 4), field(word, 8, 4));
  }
  if ((word & 0xffef70f0) == 0xea4f0000) return move(path, field(word, 8, 4), field(word, 0, 4));
  if ((word & 0xfe000000) == 0xea000000 && field(word, 8, 4) != kPc) {
    return overwrite(path, field(word, 8, 4));
  }
  if ((word & 0xf8000000) == 0xf0000000) {
    return flag(word, 15) ? step_branch(path, word) : step_immediate(path, word);
  }
  if ((word & 0xff600000) == 0xf8400000) return step_word_access(path, word);
  if ((word & 0xf0000000) == 0xe0000000) vfp_instruction(path, word);
  return Step::kWentOn;
}

}  // namespace

Step step_thumb(Path& path) {
  const Address at = path.pc;
  const auto half = path.read<std::uint16_t>(at);
  path.pc += is_wide(half) ? 4 : 2;
  const bool is_skipped = flag(path.decoder_state, 0);
  path.decoder_state >>= 1;
  if (is_skipped) return Step::kWentOn;
  return is_wide(half) ? step_wide(path, wide_at(path, at)) : step_narrow(path, at, half);
}

// A function may first push its arguments, or make room for them.
Address thumb_prologue_in(const Path& path, AddressRange range) {
  for (Address at = range.end - 2; range.contains(at); at -= 2) {
    const std::uint32_t word = wide_at(path, at);
    if (word >> 24 != 0xb5 && (word & 0xffffe000) != 0xe92d4000) continue;
    const auto before = path.read<std::uint16_t>(at - 2);
    return (before & 0xfff0) == 0xb400 || (before & 0xfff8) == 0xb080 ? at - 2 : at;
  }
  return 0;
}

bool follows_thumb_call(const Path& path) {
  const std::uint32_t word = wide_at(path, path.pc - 4);
  return is_narrow_call(field(word, 0, 16)) ||
         (is_wide_call(word) && path.code.contains(path.pc + long_branch_offset(word)));
}

}  // namespace stillpoint::arm
