// Facts about little-endian MIPS64 with the n64 ABI. The build puts the header of the chosen CPU on
// the include path.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// $0 to $31 have their DWARF numbers. $f24 to $f31, which calls preserve, follow the program
// counter.
enum Register : unsigned {
  kV0 = 2,
  kA0 = 4,
  kS0 = 16,
  kT9 = 25,
  kGp = 28,
  kSp,
  kFp,
  kRa,
  kPc,
  kF24
};

inline constexpr unsigned kRegisterCount = kF24 + 8;
using RegisterMask = std::uint64_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kPc;
inline constexpr unsigned kStackPointer = kSp;
inline constexpr unsigned kFramePointer = kFp;
inline constexpr unsigned kLinkRegister = kRa;

// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 0;
inline constexpr std::size_t kCacheLineBytes = 64;

}  // namespace cpu

// One turn of a spin loop.
inline void cpu_relax() { asm volatile("nop"); }

}  // namespace stillpoint
