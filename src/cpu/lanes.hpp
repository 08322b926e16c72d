// Arithmetic on several 64-bit numbers at once, for loops that are written once and compiled for
// each width. This is the width of one, which every CPU has. A port may add a wider one, with the
// same members, as cpu::WideLanes in a header that its build file names.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/relaxed.hpp"

namespace stillpoint::cpu {

// Loops may read and write this many numbers past their ends.
inline constexpr std::size_t kMaxLanes = 8;

struct OneLane {
  using Vector = std::uint64_t;
  static constexpr std::size_t kWidth = 1;

  // Lanes past `count`, which is not zero, read as zero.
  static Vector load(const std::uint64_t* from, std::size_t /*count*/) { return *from; }
  static Vector gather(const auto* table, Vector index) { return load_relaxed(table[index]); }
  // Of numbers below 2^32.
  static Vector multiply(Vector a, Vector b) { return a * b; }

  // Stores the lanes whose `keep` has its low bit set side by side, and says how many they were.
  static std::size_t pack(std::uint64_t* to, Vector values, Vector keep) {
    *to = values;
    return keep & 1;
  }
};

// Whether this CPU can run the code that was compiled for WideLanes.
bool has_wide_lanes();

}  // namespace stillpoint::cpu
