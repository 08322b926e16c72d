// What the unwinder needs to know about x86-64 and its System V calling convention.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

namespace stillpoint::cpu {

// The registers that a call preserves, apart from the stack pointer. The frame pointer is first.
inline constexpr unsigned kPreserved[] = {kRbp, kRbx, kR12, kR13, kR14, kR15};
inline constexpr unsigned kPreservedCount = sizeof kPreserved / sizeof kPreserved[0];
inline constexpr std::uint64_t kPreservedMask = [] {
  std::uint64_t mask = 0;
  for (const unsigned number : kPreserved) mask |= std::uint64_t{1} << number;
  return mask;
}();
constexpr bool is_preserved(unsigned number) { return ((kPreservedMask >> number) & 1) != 0; }

inline constexpr unsigned kFirstArgument = kRdi;
inline constexpr unsigned kSecondArgument = kRsi;
inline constexpr unsigned kReturnColumn = kRip;
inline constexpr std::size_t kStackAlignment = 16;

// How far below its base register a frame's saved registers may lie and still be cached.
inline constexpr std::size_t kScratchBelowSp = 128;

// At a function's first instruction the return address is all there is on its stack.
inline constexpr std::ptrdiff_t kEntryDepth = 8;
// The same in DWARF: the CFA is rsp + 8, and the return address is one word below it.
inline constexpr std::uint8_t kEntryInstructions[] = {0x0c, kRsp, 8, 0x80 | kRip, 1};

// Where a signal frame keeps each register, in words up from its stack pointer. This is a guess
// that lets such frames be cached: it is used only after the frame's own rules have agreed.
inline constexpr std::uint8_t kSignalFrameSlot[kRegisterCount] = {18, 17, 19, 16, 14, 13, 15, 20, 5,
                                                                  6,  7,  8,  9,  10, 11, 12, 21};

// In a dump. The instruction, stack and frame pointers have the same names on every CPU.
inline constexpr char kRegisterNames[kRegisterCount][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI",
                                                           "BP",  "SP",  "R8",  "R9",  "R10", "R11",
                                                           "R12", "R13", "R14", "R15", "IP"};
inline constexpr char kName[] = "x86_64";

// The three registers that an address-only walk follows, at this very point of the caller.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0" : "=r"(after), "=r"(sp), "=r"(fp));
}

// These are in unwind.S.
extern "C" {
// Stores `chain` at `chain_head`, loads each of kPreserved through its pointer, and jumps to `ip`
// on `sp` with `argument` as the first argument.
[[noreturn]] void stillpoint_resume(Address argument, const Address* const* preserved, Address sp,
                                    Address ip, void* chain_head, const void* chain);
// Not called, but entered with the stack pointer at a Context. It calls its second argument with
// its first, and every unwinder takes that Context for the frame that called it.
void stillpoint_enter_from_context();
void stillpoint_call_on_stack(void* argument, void (*function)(void*), Address stack_end);
}

}  // namespace stillpoint::cpu
