// What each CPU's machine.hpp is written with. That file has, in this namespace:
//
//   kPlatform, kMarkable        For unwind/generated_code.hpp.
//   kScratch, kSpare, kResult   Registers that calls do not preserve. A call goes through the
//   first. load, store                 Of a general, link or callee-saved register, by its number.
//   add_immediate, set          With numbers of 11 bits and a sign.
//   add, shift_left, skip_back_if_zero
//   kCall, kReturn, kIllegal, kDivideByZero
//   decode                      What stepping needs to know of an instruction.
#pragma once

#include <stillpoint/context.hpp>

#include <cstdint>
#include <vector>

#include "cpu/unwinding.hpp"
#include "unwind/generated_code.hpp"

namespace stillpoint::testing::machine {

using Word = std::uint32_t;
using Code = std::vector<Word>;

constexpr Word low_bits(int value, unsigned count) { return value & ((1U << count) - 1); }
constexpr Word field(Word word, unsigned low, unsigned count) {
  return word >> low & ((1U << count) - 1);
}
constexpr std::int64_t signed_field(Word word, unsigned low, unsigned count) {
  return static_cast<std::int32_t>(word << (32 - low - count)) >> (32 - count);
}

struct Decoded {
  enum Kind : std::uint8_t { kOrdinary, kAlwaysJumps, kLoadLinked, kStoreConditional };

  Address target = 0;  // Where it may jump.
  Kind kind = kOrdinary;
  unsigned bytes = 4;  // With any delay slot.
};

}  // namespace stillpoint::testing::machine
