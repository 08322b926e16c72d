// PowerPC instructions; risc/encoding.hpp lists what is here.
#pragma once

#include "unwind/risc/encoding.hpp"

namespace stillpoint::testing::machine {

// libgcc does not know the signal frames that qemu makes.
inline constexpr Platform kPlatform{.division_traps = false, .libgcc_crosses_signals = false};
inline constexpr unsigned kMarkable[] = {cpu::kR14, 15, cpu::kF14 + 1, 29, 30};
inline constexpr Word kScratch = cpu::kR12;
inline constexpr Word kSpare = 11;
inline constexpr Word kResult = cpu::kR3;

inline Word immediate_form(Word operation, Word which, Word base, int value) {
  return operation << 26 | which << 21 | base << 16 | low_bits(value, 16);
}
inline Code add_immediate(Word to, Word from, int value) {
  return {immediate_form(14, to, from, value)};
}
inline Code set(Word to, int value) { return add_immediate(to, 0, value); }

// With lxvd2x or stxvd2x through vs0, and xxswapd to or from there.
inline Word vector_access(Word operation, Word base) { return operation | base << 16; }
inline Word vector_index(Word which) { return 20 + (which - cpu::kV20) / 2; }

// The link and condition registers go through r0.
inline Code load(Word to, Word base, int offset) {
  if (to >= cpu::kV20) {
    return {set(0, offset)[0], vector_access(0x7c000698, base),
            0xf0000251 | vector_index(to) << 21};
  }
  if (to >= cpu::kF14) return {immediate_form(50, to - cpu::kF14 + 14, base, offset)};
  if (to < cpu::kPc) return {immediate_form(58, to, base, offset)};
  return {immediate_form(58, 0, base, offset),
          to == cpu::kLr ? 0x7c0803a6 : 0x7c100120U | 0x20U >> (to - cpu::kCr2) << 12};
}
inline Code store(Word from, Word base, int offset) {
  if (from >= cpu::kV20) {
    const Word index = vector_index(from);
    return {set(0, offset)[0], 0xf0000256 | index << 16 | index << 11,
            vector_access(0x7c000798, base)};
  }
  if (from >= cpu::kF14) return {immediate_form(54, from - cpu::kF14 + 14, base, offset)};
  if (from < cpu::kPc) return {immediate_form(62, from, base, offset)};
  return {from == cpu::kLr ? 0x7c0802a6U : 0x7c000026U, immediate_form(62, 0, base, offset)};
}

inline Code add(Word to, Word other) { return {0x7c000214 | to << 21 | to << 16 | other << 11}; }
inline Code shift_left(Word which, int bits) {
  return {immediate_form(7, which, which, 1 << bits)};
}
inline Code skip_back_if_zero(Word which) { return {immediate_form(11, 1, which, 0), 0x4182fff8}; }

inline const Code kCall = {0x7c0903a6 | kScratch << 21, 0x4e800421};
inline const Code kReturn = {0x4e800020};
inline const Code kIllegal = {0};
inline const Code kDivideByZero = kIllegal;

inline Decoded decode(Address at, Word word, const Context& context) {
  const Word operation = field(word, 26, 6);
  const Word extension = field(word, 1, 10);
  if (operation == 18) return {at + 4 * signed_field(word, 2, 24)};
  if (operation == 16) return {at + 4 * signed_field(word, 2, 14)};
  if (operation == 19 && extension == 16) return {context.get(cpu::kLr)};
  // The count register comes first in the vector state.
  if (operation == 19 && extension == 528)
    return {*pointer_to<Address>(context.vector_state.begin), Decoded::kAlwaysJumps};
  if (operation != 31) return {};
  if (extension == 20 || extension == 84 || extension == 52) return {.kind = Decoded::kLoadLinked};
  const bool stores = extension == 150 || extension == 214 || extension == 694;
  return {.kind = stores ? Decoded::kStoreConditional : Decoded::kOrdinary};
}

}  // namespace stillpoint::testing::machine
