// MIPS64 and its n64 calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr auto kPreserved = numbers<18>({{kFp}, {kS0, 8}, {kGp}, {kF24, 8}});
inline constexpr unsigned kFirstArgument = kA0;
inline constexpr unsigned kSecondArgument = kA0 + 1;
inline constexpr unsigned kReturnColumn = kRa;
inline constexpr std::size_t kStackAlignment = 16;

// The program counter has the column that libgcc keeps for signal frames.
inline constexpr auto kColumns = numbers<kRegisterCount>({{0, 32}, {66}, {56, 8}});

inline constexpr auto kSignalFrameSlot = numbers<kRegisterCount>({{5, 32}, {77}, {37 + 24, 8}});
inline constexpr std::uint32_t kSigreturn[] = {0x2402145b, 0x0000000c};  // li v0, 5211; syscall
inline constexpr SignalReturn kSignalReturns[] = {{kSigreturn, 0, 152}, {kSigreturn, 1, 152}};

inline constexpr char kRegisterNames[kRegisterCount][5] = {
    "ZERO", "AT", "V0", "V1", "A0", "A1",  "A2",  "A3",  "A4",  "A5",  "A6",  "A7",  "T0", "T1",
    "T2",   "T3", "S0", "S1", "S2", "S3",  "S4",  "S5",  "S6",  "S7",  "T8",  "T9",  "K0", "K1",
    "GP",   "SP", "BP", "RA", "IP", "F24", "F25", "F26", "F27", "F28", "F29", "F30", "F31"};
inline constexpr char kName[] = "mips64el";

// A branch that is never taken still links.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("move %2, $fp; move %1, $sp; bltzal $0, 1f; 1: move %0, $31"
               : "=r"(after), "=r"(sp), "=r"(fp)
               :
               : "$31");
}

}  // namespace stillpoint::cpu
