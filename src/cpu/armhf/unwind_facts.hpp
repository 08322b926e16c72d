// 32-bit ARM and its procedure call standard; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr auto kPreserved = numbers<24>({{kR7}, {kR4, 3}, {kR7 + 1, 4}, {kD8, 16}});
inline constexpr unsigned kFirstArgument = kR0;
inline constexpr unsigned kSecondArgument = kR0 + 1;
inline constexpr unsigned kReturnColumn = kLr;
inline constexpr std::size_t kStackAlignment = 8;

inline constexpr auto kColumns = numbers<kRegisterCount>({{0, 16}, {264, 8, 1, 2}});

// The status register follows the program counter. The VFP registers come first in the context's
// spare room, on every CPU that has them.
inline constexpr auto kSignalFrameSlot = numbers<kRegisterCount>({{8, 16}, {60 + 2 * 8, 16}});
inline constexpr unsigned kThumbStatusBit = 5;

inline Address code_address(Address return_address) { return return_address & ~Address{1}; }

inline constexpr char kRegisterNames[kRegisterCount][4] = {
    "R0",  "R1",  "R2",  "R3",  "R4",  "R5",  "R6",  "BP",  "R8",  "R9",  "R10",
    "R11", "R12", "SP",  "LR",  "IP",  "S16", "S17", "S18", "S19", "S20", "S21",
    "S22", "S23", "S24", "S25", "S26", "S27", "S28", "S29", "S30", "S31"};
inline constexpr char kName[] = "armhf";

// Claiming the link register puts this after the prologue that saves it. The program counter reads
// as two instructions ahead.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov r2, r7; mov %0, pc; mov %1, sp; mov %2, r2"
               : "=r"(after), "=r"(sp), "=r"(fp)
               :
               : "r2", "lr");
}

}  // namespace stillpoint::cpu
