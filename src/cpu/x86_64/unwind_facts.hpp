// x86-64 and its System V calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

namespace stillpoint::cpu {

inline constexpr unsigned kPreserved[] = {kRbp, kRbx, kR12, kR13, kR14, kR15};
inline constexpr unsigned kFirstArgument = kRdi;
inline constexpr unsigned kSecondArgument = kRsi;
inline constexpr unsigned kReturnColumn = kRip;
inline constexpr std::size_t kStackAlignment = 16;

inline constexpr std::size_t kScratchBelowSp = 128;

// At a function's first instruction the return address is all there is on its stack.
inline constexpr std::ptrdiff_t kEntryDepth = 8;
// The same in DWARF: the CFA is rsp + 8, and the return address is one word below it.
inline constexpr std::uint8_t kEntryInstructions[] = {0x0c, kRsp, 8, 0x80 | kRip, 1};

// The context is at a signal frame's stack pointer. That is a guess which lets such frames be
// cached: it is used only after the frame's own rules have agreed.
inline constexpr std::uint8_t kSignalFrameSlot[kRegisterCount] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                                                  6,  7,  8,  9,  10, 11, 12, 21};

inline constexpr char kRegisterNames[kRegisterCount][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI",
                                                           "BP",  "SP",  "R8",  "R9",  "R10", "R11",
                                                           "R12", "R13", "R14", "R15", "IP"};
inline constexpr char kName[] = "x86_64";

[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=r"(after), "=r"(sp), "=r"(fp));
}

}  // namespace stillpoint::cpu
