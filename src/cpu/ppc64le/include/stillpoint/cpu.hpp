// Facts about little-endian 64-bit PowerPC. The build puts the header of the chosen CPU on the
// include path.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// r0 to r31 have their DWARF numbers. After the program counter and the link register come the
// others that calls preserve: cr2 to cr4, each as a copy of the whole condition register; f14 to
// f31; and v20 to v31, with two numbers each.
// clang-format off
enum Register : unsigned {
  kR0, kR1, kR2, kR3, kR12 = 12, kR14 = 14, kR31 = 31,
  kPc, kLr, kCr2, kF14 = kCr2 + 3, kV20 = kF14 + 18
};
// clang-format on

inline constexpr unsigned kRegisterCount = kV20 + 2 * 12;
using RegisterMask [[gnu::aligned(8)]] = __uint128_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kPc;
inline constexpr unsigned kStackPointer = kR1;
inline constexpr unsigned kFramePointer = kR31;
inline constexpr unsigned kLinkRegister = kLr;

// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 288;
inline constexpr std::size_t kCacheLineBytes = 128;

}  // namespace cpu

// One turn of a spin loop: a moment at low priority.
inline void cpu_relax() { asm volatile("or 1, 1, 1; or 2, 2, 2"); }

}  // namespace stillpoint
