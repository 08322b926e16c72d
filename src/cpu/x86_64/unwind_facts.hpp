// x86-64; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

#ifdef _WIN32
#include "windows_convention.hpp"
#else
#include "linux_convention.hpp"
#endif

namespace stillpoint::cpu {

inline constexpr unsigned kReturnColumn = kRip;
inline constexpr std::size_t kStackAlignment = 16;

// At a function's first instruction the return address is all there is on its stack.
inline constexpr std::ptrdiff_t kEntryDepth = 8;
// The same in DWARF: the CFA is rsp + 8, and the return address is one word below it.
inline constexpr std::uint8_t kEntryInstructions[] = {0x0c, kRsp, 8, 0x80 | kRip, 1};

inline constexpr char kName[] = "x86_64";

[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=r"(after), "=r"(sp), "=r"(fp));
}

}  // namespace stillpoint::cpu
