// The System V calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

namespace stillpoint::cpu {

inline constexpr unsigned kPreserved[] = {kRbp, kRbx, kR12, kR13, kR14, kR15};
inline constexpr unsigned kFirstArgument = kRdi;
inline constexpr unsigned kSecondArgument = kRsi;

inline constexpr std::size_t kScratchBelowSp = 128;

// The context is at a signal frame's stack pointer. That is a guess which lets such frames be
// cached: it is used only after the frame's own rules have agreed.
inline constexpr std::uint8_t kSignalFrameSlot[kRegisterCount] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                                                  6,  7,  8,  9,  10, 11, 12, 21};

inline constexpr char kRegisterNames[kRegisterCount][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI",
                                                           "BP",  "SP",  "R8",  "R9",  "R10", "R11",
                                                           "R12", "R13", "R14", "R15", "IP"};

}  // namespace stillpoint::cpu
