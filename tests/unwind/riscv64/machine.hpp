// RISC-V instructions; risc/encoding.hpp lists what is here.
#pragma once

#include "unwind/risc/encoding.hpp"

namespace stillpoint::testing::machine {

inline constexpr Platform kPlatform{.division_traps = false};
inline constexpr unsigned kMarkable[] = {cpu::kS1, cpu::kS2, cpu::kFs0 + 2, 26, 27};
inline constexpr Word kScratch = 6;
inline constexpr Word kSpare = 7;
inline constexpr Word kResult = cpu::kA0;

inline Word immediate_form(Word operation, Word to, Word from, int value) {
  return low_bits(value, 12) << 20 | from << 15 | to << 7 | operation;
}
inline Word index_of(Word which) { return cpu::kColumns[which] % 32; }
inline Word float_bit(Word which) { return which >= cpu::kFs0 ? 4 : 0; }

inline Code load(Word to, Word base, int offset) {
  return {immediate_form(0x3003 | float_bit(to), index_of(to), base, offset)};
}
inline Code store(Word from, Word base, int offset) {
  return {field(offset, 5, 7) << 25 | index_of(from) << 20 | base << 15 | field(offset, 0, 5) << 7 |
          0x3023 | float_bit(from)};
}
inline Code add_immediate(Word to, Word from, int value) {
  return {immediate_form(0x13, to, from, value)};
}
inline Code set(Word to, int value) { return add_immediate(to, 0, value); }
inline Code add(Word to, Word other) { return {other << 20 | to << 15 | to << 7 | 0x33}; }
inline Code shift_left(Word which, int bits) {
  return {immediate_form(0x1013, which, which, bits)};
}
inline Code skip_back_if_zero(Word which) { return {0xfe000ee3 | which << 15}; }

inline const Code kCall = {immediate_form(0x67, cpu::kRa, kScratch, 0)};
inline const Code kReturn = {immediate_form(0x67, 0, cpu::kRa, 0)};
inline const Code kIllegal = {0};
inline const Code kDivideByZero = kIllegal;

// A distance is scattered over an instruction. `places` has where each bit from `top` down belongs.
inline Address gather(Word word, unsigned top, std::initializer_list<int> places) {
  Address distance = 0;
  for (const int place : places) {
    if (place != 0) distance |= Address{field(word, top, 1)} << place;
    --top;
  }
  const Address sign = Address{1} << *places.begin();
  return (distance ^ sign) - sign;
}

inline Decoded decode_compressed(Address at, Word word, const Context& context) {
  if ((word & 0xe003) == 0xa001)
    return {at + gather(word, 12, {11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5})};
  if ((word & 0xc003) == 0xc001) return {at + gather(word, 12, {8, 4, 3, 0, 0, 0, 7, 6, 2, 1, 5})};
  return {(word & 0xe07f) == 0x8002 ? context.get(field(word, 7, 5)) : 0};
}

inline Decoded decode(Address at, Word word, const Context& context) {
  if (field(word, 0, 2) != 3)
    return {.target = decode_compressed(at, word, context).target, .bytes = 2};
  switch (field(word, 0, 7)) {
    case 0x6f:
      return {at + gather(word, 31,
                          {20, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 11, 19, 18, 17, 16, 15, 14, 13, 12})};
    case 0x63:
      return {at + gather(word, 31, {12, 10, 9, 8, 7, 6, 5}) +
              gather(word & 0xfff, 12, {12, 4, 3, 2, 1, 11})};
    case 0x67:
      return {context.get(field(word, 15, 5)) + signed_field(word, 20, 12), Decoded::kAlwaysJumps};
    case 0x2f:
      if (field(word, 27, 5) == 2) return {.kind = Decoded::kLoadLinked};
      return {.kind = field(word, 27, 5) == 3 ? Decoded::kStoreConditional : Decoded::kOrdinary};
    default:
      return {};
  }
}

}  // namespace stillpoint::testing::machine
