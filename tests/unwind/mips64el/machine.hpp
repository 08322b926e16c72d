// MIPS64 instructions; risc/encoding.hpp lists what is here.
#pragma once

#include "unwind/risc/encoding.hpp"

namespace stillpoint::testing::machine {

// A kernel reports the check that follows a division as one, but qemu 7.2 as a breakpoint.
inline constexpr Platform kPlatform{.division_traps = false};
inline constexpr unsigned kMarkable[] = {cpu::kS0, 17, cpu::kF24 + 1, 22, 23};
inline constexpr Word kScratch = cpu::kT9;
inline constexpr Word kSpare = 24;
inline constexpr Word kResult = cpu::kV0;

inline Word immediate_form(Word operation, Word which, Word base, int value) {
  return operation << 26 | base << 21 | cpu::kColumns[which] % 32 << 16 | low_bits(value, 16);
}
inline Code load(Word to, Word base, int offset) {
  return {immediate_form(to >= cpu::kF24 ? 0x35 : 0x37, to, base, offset)};
}
inline Code store(Word from, Word base, int offset) {
  return {immediate_form(from >= cpu::kF24 ? 0x3d : 0x3f, from, base, offset)};
}
inline Code add_immediate(Word to, Word from, int value) {
  return {immediate_form(0x19, to, from, value)};
}
inline Code set(Word to, int value) { return add_immediate(to, 0, value); }
inline Code add(Word to, Word other) { return {to << 21 | other << 16 | to << 11 | 0x2d}; }
inline Code shift_left(Word which, Word bits) {
  return {which << 16 | which << 11 | bits << 6 | 0x38};
}
inline Code skip_back_if_zero(Word which) { return {immediate_form(4, 0, which, -2), 0}; }

inline const Code kCall = {kScratch << 21 | cpu::kRa << 11 | 9, 0};
inline const Code kReturn = {cpu::kRa << 21 | 8, 0};
inline const Code kIllegal = {0x04170000};  // sigrie
inline const Code kDivideByZero = kIllegal;

inline Decoded decode(Address at, Word word, const Context& context) {
  const Word operation = field(word, 26, 6);
  if (operation == 0 && field(word, 1, 5) == 4) {  // jr, jalr
    return {context.get(field(word, 21, 5)), Decoded::kAlwaysJumps};
  }
  const bool compares = (operation & ~0x13U) == 4 || (operation == 1 && field(word, 18, 2) == 0);
  if (compares || (operation == 0x11 && field(word, 21, 5) == 8)) {
    return {.target = at + 4 + 4 * signed_field(word, 0, 16), .bytes = 8};
  }
  if ((operation & ~4U) == 0x30) return {.kind = Decoded::kLoadLinked};
  return {.kind = (operation & ~4U) == 0x38 ? Decoded::kStoreConditional : Decoded::kOrdinary};
}

}  // namespace stillpoint::testing::machine
