// Facts about 32-bit x86. The build puts the header of the chosen CPU on the include path.
#pragma once

#include <stillpoint/compiler.h>

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// DWARF numbers, from the System V ABI.
enum Register : unsigned { kEax, kEcx, kEdx, kEbx, kEsp, kEbp, kEsi, kEdi, kEip };

inline constexpr unsigned kRegisterCount = kEip + 1;
using RegisterMask = std::uint32_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kEip;
inline constexpr unsigned kStackPointer = kEsp;
inline constexpr unsigned kFramePointer = kEbp;

// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 0;
inline constexpr std::size_t kCacheLineBytes = 64;

}  // namespace cpu

// One turn of a spin loop.
#ifdef __GNUC__
inline void cpu_relax() { __builtin_ia32_pause(); }
#else
inline void cpu_relax() { _mm_pause(); }
#endif

}  // namespace stillpoint
