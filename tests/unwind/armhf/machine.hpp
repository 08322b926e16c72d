// Thumb instructions, each padded to a word; risc/encoding.hpp lists what is here.
#pragma once

#include "branches.hpp"
#include "unwind/risc/encoding.hpp"

namespace stillpoint::testing::machine {

inline constexpr Platform kPlatform{.division_traps = false, .code_tag = 1};
inline constexpr unsigned kMarkable[] = {cpu::kR4, 6, cpu::kD8 + 2, 9, cpu::kR11};
inline constexpr Word kScratch = 12;
inline constexpr Word kSpare = 3;
inline constexpr Word kResult = 0;

constexpr Word wide(Word first, Word second) { return first | second << 16; }
constexpr Word narrow(Word half) { return wide(0xbf00, half); }

inline Code access(bool loads, Word which, Word base, Word offset) {
  const Word operation = (loads ? 0x10 : 0) | base;
  if (which < cpu::kD8) return {wide(0xf8c0 | operation, which << 12 | offset)};
  return {wide(0xed80 | operation, (8 + (which - cpu::kD8) / 2) << 12 | 0xb00 | offset / 4)};
}
inline Code load(Word to, Word base, int offset) { return access(true, to, base, offset); }
inline Code store(Word from, Word base, int offset) { return access(false, from, base, offset); }

inline Word with_immediate(Word operation, Word to, Word value) {
  return wide(operation | field(value, 11, 1) << 10,
              field(value, 8, 3) << 12 | to << 8 | field(value, 0, 8));
}
inline Code add_immediate(Word to, Word from, int value) {
  const Word operation = (value < 0 ? 0xf2a0 : 0xf200) | from;
  if (to != cpu::kSp || from == cpu::kSp) return {with_immediate(operation, to, std::abs(value))};
  return {with_immediate(operation, kScratch, std::abs(value)), narrow(0x4685 | kScratch << 3)};
}
inline Code set(Word to, int value) { return {with_immediate(0xf240, to, value)}; }
inline Code add(Word to, Word other) { return {wide(0xeb00 | to, to << 8 | other)}; }
inline Code shift_left(Word which, Word bits) {
  return {wide(0xea4f, bits / 4 << 12 | which << 8 | bits % 4 << 6 | which)};
}
inline Code skip_back_if_zero(Word which) {
  return {wide(0xf1b0 | which, 0x0f00), wide(0xf43f, 0xaffa)};
}

inline const Code kCall = {narrow(0x4780 | kScratch << 3)};
inline const Code kReturn = {set(kResult + 1, 0)[0], narrow(0x4770)};  // A result has two words.
inline const Code kIllegal = {0xe7f0def0};                             // In both instruction sets.
inline const Code kDivideByZero = kIllegal;

inline Decoded decode(Address at, Word word, const Context& context) {
  return at % 2 != 0 ? decode_thumb(at - 1, word, context) : decode_a32(at, word, context);
}

}  // namespace stillpoint::testing::machine
