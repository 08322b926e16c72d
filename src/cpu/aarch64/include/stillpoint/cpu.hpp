// Facts about AArch64. The build puts the header of the chosen CPU on the include path.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// x0 to sp have their DWARF numbers. d8 to d15, which calls preserve, follow the program counter.
enum Register : unsigned { kX0 = 0, kX19 = 19, kFp = 29, kLr, kSp, kPc, kD8 };

inline constexpr unsigned kRegisterCount = kD8 + 8;
using RegisterMask = std::uint64_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kPc;
inline constexpr unsigned kStackPointer = kSp;
inline constexpr unsigned kFramePointer = kFp;
inline constexpr unsigned kLinkRegister = kLr;

// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 0;
inline constexpr std::size_t kCacheLineBytes = 64;

}  // namespace cpu

// One turn of a spin loop. On most cores `yield` takes no time at all.
inline void cpu_relax() { asm volatile("isb"); }

}  // namespace stillpoint
