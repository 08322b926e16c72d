// The System V calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr unsigned kPreserved[] = {kRbp, kRbx, kR12, kR13, kR14, kR15};
inline constexpr unsigned kFirstArgument = kRdi;
inline constexpr unsigned kSecondArgument = kRsi;

inline constexpr std::size_t kScratchBelowSp = 128;

// The context is at a signal frame's stack pointer. That is a guess which lets such frames be
// cached: it is used only after the frame's own rules have agreed.
inline constexpr std::uint8_t kSignalFrameSlot[kRegisterCount] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                                                  6,  7,  8,  9,  10, 11, 12, 21};

#ifndef __GLIBC__
inline constexpr std::uint8_t kSigreturn[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
inline constexpr SignalReturn kSignalReturns[] = {{kSigreturn, 0, 0}, {kSigreturn, 7, 0}};
#endif

inline constexpr char kRegisterNames[kRegisterCount][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI",
                                                           "BP",  "SP",  "R8",  "R9",  "R10", "R11",
                                                           "R12", "R13", "R14", "R15", "IP"};

}  // namespace stillpoint::cpu
