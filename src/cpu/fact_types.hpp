// What each CPU's facts are written with.
#pragma once

#include <stillpoint/compiler.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace stillpoint::cpu {

// A word of a structure that the kernel fills.
using Word [[gnu::may_alias]] = std::uintptr_t;

// `count` numbers from `first` on, `step` apart, each given `times`.
struct Run {
  unsigned first;
  unsigned count = 1;
  unsigned step = 1;
  unsigned times = 1;
};

// Does not compile unless the runs make kCount numbers.
template <std::size_t kCount>
consteval std::array<std::uint16_t, kCount> numbers(std::initializer_list<Run> runs) {
  std::array<std::uint16_t, kCount> all{};
  std::size_t size = 0;
  for (const Run run : runs) {
    for (unsigned i = 0; i < run.count * run.times; ++i) {
      all[size++] = run.first + i / run.times * run.step;
    }
  }
  if (size != kCount) SP_UNREACHABLE();
  return all;
}

// One instruction of the code that a signal handler returns to.
struct SignalReturn {
  template <typename Unit, std::size_t kUnits>
  constexpr SignalReturn(const Unit (&whole)[kUnits], unsigned index, unsigned offset)
      : code(whole), bytes(sizeof whole), at(index * sizeof(Unit)), context_offset(offset) {}

  const void* code;
  unsigned bytes;
  unsigned at;
  unsigned context_offset;  // From the stack pointer there to what kSignalFrameSlot counts from.
};

}  // namespace stillpoint::cpu
