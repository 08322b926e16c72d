// AArch64 and its procedure call standard; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr auto kPreserved = numbers<19>({{kFp}, {kX19, 10}, {kD8, 8}});
inline constexpr unsigned kFirstArgument = kX0;
inline constexpr unsigned kSecondArgument = kX0 + 1;
inline constexpr unsigned kReturnColumn = kLr;
inline constexpr std::size_t kStackAlignment = 16;
inline constexpr bool kLoaderHasFalseRules = true;

// The program counter has the column that libgcc keeps for signal frames.
inline constexpr auto kColumns = numbers<kRegisterCount>({{0, 32}, {96}, {72, 8}});

// The kernel always puts the floating-point registers first in the context's spare room.
inline constexpr auto kSignalFrameSlot = numbers<kRegisterCount>({{23, 33}, {60 + 2 * 8, 8, 2}});
inline constexpr std::uint32_t kSigreturn[] = {0xd2801168, 0xd4000001};  // mov x8, 139; svc 0
inline constexpr SignalReturn kSignalReturns[] = {{kSigreturn, 0, 128}, {kSigreturn, 1, 128}};

// The instruction is xpaclri, which a CPU without pointer authentication ignores.
inline constexpr bool kSignsReturnAddresses = true;
inline Address code_address(Address return_address) {
  register Address link asm("x30") = return_address;
  asm("hint 7" : "+r"(link));
  return link;
}

inline constexpr char kRegisterNames[kRegisterCount][4] = {
    "X0",  "X1",  "X2",  "X3",  "X4",  "X5",  "X6",  "X7",  "X8",  "X9",  "X10",
    "X11", "X12", "X13", "X14", "X15", "X16", "X17", "X18", "X19", "X20", "X21",
    "X22", "X23", "X24", "X25", "X26", "X27", "X28", "BP",  "LR",  "SP",  "IP",
    "D8",  "D9",  "D10", "D11", "D12", "D13", "D14", "D15"};
inline constexpr char kName[] = "aarch64";

// Claiming the link register puts this after the prologue that saves it.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov %2, x29; mov %1, sp; adr %0, . + 4"
               : "=r"(after), "=r"(sp), "=r"(fp)
               :
               : "x30");
}

}  // namespace stillpoint::cpu
