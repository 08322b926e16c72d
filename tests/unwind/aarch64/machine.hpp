// AArch64 instructions; risc/encoding.hpp lists what is here.
#pragma once

#include "unwind/risc/encoding.hpp"

namespace stillpoint::testing::machine {

inline constexpr Platform kPlatform{.division_traps = false};
inline constexpr unsigned kMarkable[] = {cpu::kX19, 20, cpu::kD8 + 1, 27, 28};
inline constexpr Word kScratch = 16;
inline constexpr Word kSpare = 17;
inline constexpr Word kResult = 0;

inline Code access(Word operation, Word which, Word base, int offset) {
  if (which >= cpu::kD8) which = (which - cpu::kD8 + 8) | 1 << 26;
  return {operation | offset / 8 << 10 | base << 5 | which};
}
inline Code load(Word to, Word base, int offset) { return access(0xf9400000, to, base, offset); }
inline Code store(Word from, Word base, int offset) {
  return access(0xf9000000, from, base, offset);
}

inline Code add_immediate(Word to, Word from, int value) {
  return {(value < 0 ? 0xd1000000 | -value << 10 : 0x91000000 | value << 10) | from << 5 | to};
}
inline Code set(Word to, int value) { return {0xd2800000 | value << 5 | to}; }
inline Code add(Word to, Word other) { return {0x8b000000 | other << 16 | to << 5 | to}; }
inline Code shift_left(Word which, Word bits) {
  return {0xd3400000 | (64 - bits) << 16 | (63 - bits) << 10 | which << 5 | which};
}
inline Code skip_back_if_zero(Word which) { return {0xb4000000 | low_bits(-1, 19) << 5 | which}; }

inline const Code kCall = {0xd63f0000 | kScratch << 5};
inline const Code kReturn = {0xd65f03c0};
inline const Code kIllegal = {0};
inline const Code kDivideByZero = kIllegal;

inline Decoded decode(Address at, Word word, const Context& context) {
  if (field(word, 26, 5) == 0b00101) return {at + 4 * signed_field(word, 0, 26)};  // b, bl
  if (field(word, 24, 8) == 0x54 || field(word, 25, 6) == 0b011010) {              // b.cond, cbz
    return {at + 4 * signed_field(word, 5, 19)};
  }
  if (field(word, 25, 6) == 0b011011) return {at + 4 * signed_field(word, 5, 14)};  // tbz
  if (field(word, 25, 7) == 0b1101011) {                                            // br, blr, ret
    return {cpu::code_address(context.get(std::min<Word>(field(word, 5, 5), cpu::kLr))),
            Decoded::kAlwaysJumps};
  }
  if (field(word, 23, 7) == 0b0010000 && field(word, 21, 1) == 0) {
    return {.kind = field(word, 22, 1) != 0 ? Decoded::kLoadLinked : Decoded::kStoreConditional};
  }
  return {};
}

}  // namespace stillpoint::testing::machine
