// Facts about 64-bit RISC-V. The build puts the header of the chosen CPU on the include path.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// x0 to x31 have their DWARF numbers. fs0 to fs11, which calls preserve, follow the program
// counter.
enum Register : unsigned { kRa = 1, kSp, kS0 = 8, kS1, kA0, kS2 = 18, kPc = 32, kFs0 };

inline constexpr unsigned kRegisterCount = kFs0 + 12;
using RegisterMask = std::uint64_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kPc;
inline constexpr unsigned kStackPointer = kSp;
inline constexpr unsigned kFramePointer = kS0;
inline constexpr unsigned kLinkRegister = kRa;

// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 0;
inline constexpr std::size_t kCacheLineBytes = 64;

}  // namespace cpu

// One turn of a spin loop: `pause`, which a CPU without it takes for a fence that orders nothing.
inline void cpu_relax() { asm volatile(".4byte 0x0100000f"); }

}  // namespace stillpoint
