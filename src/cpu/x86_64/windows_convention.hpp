// The calling convention of Windows x64; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/cpu.hpp>

#include <cstddef>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr auto kPreserved = numbers<28>({{kRbp}, {kRbx, 3}, {kR12, 4}, {kXmm6, 20}});
inline constexpr unsigned kFirstArgument = kRcx;
inline constexpr unsigned kSecondArgument = kRdx;

inline constexpr std::size_t kScratchBelowSp = 0;
inline constexpr std::size_t kLinkageBytes = 32;

inline constexpr auto kColumns = numbers<kRegisterCount>({{0, 17}, {17 + 6, 10, 1, 2}});

// In a CONTEXT.
inline constexpr auto kSignalFrameSlot = numbers<kRegisterCount>(
    {{15}, {17}, {16}, {18}, {21, 2}, {20}, {19}, {23, 9}, {52 + 2 * 6, 20}});

inline constexpr char kRegisterNames[kRegisterCount][8] = {
    "RAX",    "RDX",    "RCX",    "RBX",    "RSI",    "RDI",    "BP",     "SP",
    "R8",     "R9",     "R10",    "R11",    "R12",    "R13",    "R14",    "R15",
    "IP",     "XMM6L",  "XMM6H",  "XMM7L",  "XMM7H",  "XMM8L",  "XMM8H",  "XMM9L",
    "XMM9H",  "XMM10L", "XMM10H", "XMM11L", "XMM11H", "XMM12L", "XMM12H", "XMM13L",
    "XMM13H", "XMM14L", "XMM14H", "XMM15L", "XMM15H"};

}  // namespace stillpoint::cpu
