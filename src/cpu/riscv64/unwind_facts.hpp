// 64-bit RISC-V and its LP64D calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr auto kPreserved = numbers<24>({{kS0, 2}, {kS2, 10}, {kFs0, 12}});
inline constexpr unsigned kFirstArgument = kA0;
inline constexpr unsigned kSecondArgument = kA0 + 1;
inline constexpr unsigned kReturnColumn = kRa;
inline constexpr std::size_t kStackAlignment = 16;
inline constexpr bool kLoaderHasFalseRules = true;

// The frame pointer is at the top of its frame.
inline constexpr std::size_t kScratchBelowSp = 320;

// The program counter has the column that libgcc keeps for signal frames.
inline constexpr auto kColumns = numbers<kRegisterCount>({{0, 32}, {64}, {40, 2}, {50, 10}});

// The context has the program counter where x0 would be. uc_link, always null, stands in for that.
inline constexpr auto kSignalFrameSlot =
    numbers<kRegisterCount>({{1}, {23, 31}, {22}, {54 + 8, 2}, {54 + 18, 10}});
inline constexpr std::uint32_t kSigreturn[] = {0x08b00893, 0x00000073};  // li a7, 139; ecall
inline constexpr SignalReturn kSignalReturns[] = {{kSigreturn, 0, 128}, {kSigreturn, 1, 128}};

inline constexpr char kRegisterNames[kRegisterCount][5] = {
    "ZERO", "RA",  "SP",  "GP",  "TP",  "T0",  "T1",  "T2",   "BP",  "S1",  "A0",  "A1",
    "A2",   "A3",  "A4",  "A5",  "A6",  "A7",  "S2",  "S3",   "S4",  "S5",  "S6",  "S7",
    "S8",   "S9",  "S10", "S11", "T3",  "T4",  "T5",  "T6",   "IP",  "FS0", "FS1", "FS2",
    "FS3",  "FS4", "FS5", "FS6", "FS7", "FS8", "FS9", "FS10", "FS11"};
inline constexpr char kName[] = "riscv64";

// Claiming the link register puts this after the prologue that saves it.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mv %2, s0; mv %1, sp; auipc %0, 0" : "=r"(after), "=r"(sp), "=r"(fp) : : "ra");
}

}  // namespace stillpoint::cpu
