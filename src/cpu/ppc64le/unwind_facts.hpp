// 64-bit PowerPC and its ELFv2 calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

// r2, the TOC pointer, is not among them: a caller that needs it reloads it from its own frame.
inline constexpr auto kPreserved = numbers<63>({{kR31}, {kR14, 17}, {kCr2, 3 + 18 + 24}});
inline constexpr unsigned kFirstArgument = kR3;
inline constexpr unsigned kSecondArgument = kR3 + 1;
inline constexpr unsigned kReturnColumn = kLr;
inline constexpr std::size_t kStackAlignment = 16;
inline constexpr bool kLoaderHasFalseRules = true;

// The back chain, and room for the condition register, the link register and the TOC pointer.
inline constexpr std::size_t kLinkageBytes = 32;

// The program counter has the column that libgcc keeps for signal frames.
inline constexpr auto kColumns =
    numbers<kRegisterCount>({{0, 32}, {67}, {65}, {70, 3}, {46, 18}, {97, 12, 1, 2}});

inline constexpr auto kSignalFrameSlot = numbers<kRegisterCount>(
    {{29, 33}, {29 + 36}, {29 + 38, 3, 0}, {77 + 14, 18}, {112 + 2 * 20, 24}});
// addi r1, r1, 128; li r0, 172; sc. qemu leaves out the first, and has a larger gap.
inline constexpr std::uint32_t kSigreturn[] = {0x38210080, 0x380000ac, 0x44000002};
inline constexpr std::uint32_t kEmulatedSigreturn[] = {0x380000ac, 0x44000002};
inline constexpr SignalReturn kSignalReturns[] = {{kSigreturn, 0, 128},
                                                  {kSigreturn, 1, 0},
                                                  {kSigreturn, 2, 0},
                                                  {kEmulatedSigreturn, 0, 144},
                                                  {kEmulatedSigreturn, 1, 144}};

inline constexpr char kRegisterNames[kRegisterCount][5] = {
    "R0",   "SP",   "R2",   "R3",   "R4",   "R5",   "R6",   "R7",   "R8",   "R9",   "R10",  "R11",
    "R12",  "R13",  "R14",  "R15",  "R16",  "R17",  "R18",  "R19",  "R20",  "R21",  "R22",  "R23",
    "R24",  "R25",  "R26",  "R27",  "R28",  "R29",  "R30",  "BP",   "IP",   "LR",   "CR2",  "CR3",
    "CR4",  "F14",  "F15",  "F16",  "F17",  "F18",  "F19",  "F20",  "F21",  "F22",  "F23",  "F24",
    "F25",  "F26",  "F27",  "F28",  "F29",  "F30",  "F31",  "V20L", "V20H", "V21L", "V21H", "V22L",
    "V22H", "V23L", "V23H", "V24L", "V24H", "V25L", "V25H", "V26L", "V26H", "V27L", "V27H", "V28L",
    "V28H", "V29L", "V29H", "V30L", "V30H", "V31L", "V31H"};
inline constexpr char kName[] = "ppc64le";

// This form of branch links without disturbing the prediction of returns.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mr %2, 31; mr %1, 1; bcl 20, 31, 1f; 1: mflr %0"
               : "=r"(after), "=r"(sp), "=r"(fp)
               :
               : "lr");
}

}  // namespace stillpoint::cpu
