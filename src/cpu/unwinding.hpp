// What the unwinder knows about a CPU and its calling convention.
//
// Registers go by number: the general ones by DWARF's, then the instruction pointer, then any
// others that calls preserve, a number for each word. Each CPU's unwind_facts.hpp gives
//
//   kPreserved        Those that a call preserves, apart from the stack pointer. The frame pointer
//                     is first, and the general ones come before the others.
//   kFirstArgument, kSecondArgument, kStackAlignment
//   kReturnColumn     The link register, or else the instruction pointer.
//   kSignalFrameSlot  Where the kernel's signal context keeps each register, in words.
//   kRegisterNames, kName   For dumps. "IP", "SP" and "BP" are the same on every CPU.
//   read_frame_registers()  The three that an address-only walk follows, where it is inlined.
//
// and any of the defaults below that is not true of it.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/fact_types.hpp"
#include "unwind_facts.hpp"

namespace stillpoint::cpu {

// cpu::name finds a CPU's own definition before one of these.
namespace defaults {

// What a call pushes, and the DWARF for a function's first instruction.
inline constexpr std::ptrdiff_t kEntryDepth = 0;
inline constexpr std::uint8_t kEntryInstructions[] = {0x0c, kStackPointer, 0};

// How far below its base register a frame's saved registers may lie and still be cached.
inline constexpr std::size_t kScratchBelowSp = 256;

// The bytes at a caller's stack pointer that belong to the function it calls.
inline constexpr std::size_t kLinkageBytes = 0;

// Whether glibc misdescribes its code for lazy binding; see correct_row.
inline constexpr bool kLoaderHasFalseRules = false;

// The DWARF column of each register. The words of a wide one share theirs.
inline constexpr auto kColumns = numbers<kRegisterCount>({{0, kRegisterCount}});

// Where handlers return to, for systems on which no table describes that code.
inline constexpr std::span<const SignalReturn> kSignalReturns;

// A return address may carry more than the address.
inline constexpr bool kSignsReturnAddresses = false;
inline Address code_address(Address return_address) { return return_address; }

}  // namespace defaults
using namespace defaults;

constexpr RegisterMask bit(unsigned number) { return RegisterMask{1} << number; }

inline constexpr unsigned kPreservedCount = std::size(kPreserved);
inline constexpr unsigned kPreservedGeneralCount =
    std::ranges::count_if(kPreserved, [](unsigned number) { return number < kInstructionPointer; });
inline constexpr RegisterMask kPreservedMask = [] {
  RegisterMask mask = 0;
  for (const unsigned number : kPreserved) mask |= bit(number);
  return mask;
}();
constexpr bool is_preserved(unsigned number) { return (kPreservedMask & bit(number)) != 0; }

inline constexpr bool kHasLinkRegister = cpu::kEntryDepth == 0;

// The first register in a DWARF column, or kRegisterCount if walks do not track it.
inline unsigned register_in(std::uint64_t column) {
  static constexpr auto kRegisters = [] {
    std::array<std::uint8_t, std::ranges::max(cpu::kColumns) + 1> registers{};
    registers.fill(kRegisterCount);
    for (unsigned number = kRegisterCount; number-- > 0;) registers[cpu::kColumns[number]] = number;
    return registers;
  }();
  if (column >= kRegisters.size()) return kRegisterCount;
  return kRegisters.size() == kRegisterCount ? column : kRegisters[column];
}

// Whether it is the second word of a wide register.
constexpr bool is_upper_half(unsigned number) {
  constexpr bool kAnyIsWide = std::ranges::adjacent_find(cpu::kColumns) != cpu::kColumns.end();
  return kAnyIsWide && number > 0 && number < kRegisterCount &&
         cpu::kColumns[number] == cpu::kColumns[number - 1];
}

// Each CPU has these in assembly.
extern "C" {
// Stores `chain` at `chain_head`, loads each of kPreserved through its pointer, and jumps to `ip`
// on `sp` with `argument` in kFirstArgument.
[[noreturn]] void stillpoint_resume(Address argument, const Address* const* preserved, Address sp,
                                    Address ip, void* chain_head, const void* chain);
// Not called, but entered with a Context kLinkageBytes above the stack pointer. It calls
// kSecondArgument with kFirstArgument, and every unwinder takes that Context for its caller.
void stillpoint_enter_from_context();
void stillpoint_call_on_stack(void* argument, void (*function)(void*), Address stack_end);
}

}  // namespace stillpoint::cpu
