// Facts about x86-64. The build puts the header of the chosen CPU on the include path.
#pragma once

#include <stillpoint/compiler.h>

#include <cstddef>
#include <cstdint>

namespace stillpoint {
namespace cpu {

// DWARF numbers, from the System V ABI.
// clang-format off
enum Register : unsigned {
  kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp,
  kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15, kRip
};
// clang-format on

#ifdef _WIN32
// Calls preserve xmm6 to xmm15. Each has two numbers, and goes by that of its lower half.
inline constexpr unsigned kXmm6 = kRip + 1;
constexpr unsigned xmm(unsigned index) { return kXmm6 + 2 * (index - 6); }
inline constexpr unsigned kRegisterCount = xmm(16);
inline constexpr std::size_t kRedZoneBytes = 0;
#else
inline constexpr unsigned kRegisterCount = kRip + 1;
// A function may keep values this far below the stack pointer.
inline constexpr std::size_t kRedZoneBytes = 128;
#endif

using RegisterMask = std::uint64_t;  // A bit for each.
inline constexpr unsigned kInstructionPointer = kRip;
inline constexpr unsigned kStackPointer = kRsp;
inline constexpr unsigned kFramePointer = kRbp;

inline constexpr std::size_t kCacheLineBytes = 64;

}  // namespace cpu

// One turn of a spin loop.
#ifdef __GNUC__
inline void cpu_relax() { __builtin_ia32_pause(); }
#else
inline void cpu_relax() { _mm_pause(); }
#endif

}  // namespace stillpoint
