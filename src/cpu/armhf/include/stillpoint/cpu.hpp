// Facts about 32-bit ARM with hardware floating point. The build puts the header of the chosen CPU
// on the include path.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// r0 to pc have their DWARF numbers. d8 to d15, which calls preserve, follow as two words each, the
// low one first. In an interrupted context, bit 0 of pc says that the thread runs Thumb code, as it
// does in a pointer to a function.
enum Register : unsigned { kR0 = 0, kR4 = 4, kR7 = 7, kR11 = 11, kSp = 13, kLr, kPc, kD8 };

inline constexpr unsigned kRegisterCount = kD8 + 2 * 8;
using RegisterMask = std::uint32_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kPc;
inline constexpr unsigned kStackPointer = kSp;
// That of Thumb code, which compilers make by default. A frame may also hang from r11.
inline constexpr unsigned kFramePointer = kR7;
inline constexpr unsigned kLinkRegister = kLr;

// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 0;
inline constexpr std::size_t kCacheLineBytes = 64;

}  // namespace cpu

// One turn of a spin loop.
inline void cpu_relax() { asm volatile("yield"); }

}  // namespace stillpoint
