// What the unwinder needs to know about 32-bit x86 and its C calling convention.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

namespace stillpoint::cpu {

// The registers that a call preserves, apart from the stack pointer. The frame pointer is first.
inline constexpr unsigned kPreserved[] = {kEbp, kEbx, kEsi, kEdi};
inline constexpr unsigned kPreservedCount = sizeof kPreserved / sizeof kPreserved[0];
inline constexpr std::uint64_t kPreservedMask = [] {
  std::uint64_t mask = 0;
  for (const unsigned number : kPreserved) mask |= std::uint64_t{1} << number;
  return mask;
}();
constexpr bool is_preserved(unsigned number) { return ((kPreservedMask >> number) & 1) != 0; }

// Calls pass arguments on the stack. A landing pad gets them in these, as a C++ one does.
inline constexpr unsigned kFirstArgument = kEax;
inline constexpr unsigned kSecondArgument = kEdx;
inline constexpr unsigned kReturnColumn = kEip;
inline constexpr std::size_t kStackAlignment = 16;

// How far below its base register a frame's saved registers may lie and still be cached.
inline constexpr std::size_t kScratchBelowSp = 64;

// At a function's first instruction the return address is all there is on its stack.
inline constexpr std::ptrdiff_t kEntryDepth = 4;
// The same in DWARF: the CFA is esp + 4, and the return address is one word below it.
inline constexpr std::uint8_t kEntryInstructions[] = {0x0c, kEsp, 4, 0x80 | kEip, 1};

// Where a signal frame keeps each register, in words up from its stack pointer. This is a guess
// that lets such frames be cached: it is used only after the frame's own rules have agreed.
inline constexpr std::uint8_t kSignalFrameSlot[kRegisterCount] = {51, 50, 49, 48, 47,
                                                                  46, 45, 44, 54};

// In a dump. The instruction, stack and frame pointers have the same names on every CPU.
inline constexpr char kRegisterNames[kRegisterCount][4] = {"EAX", "ECX", "EDX", "EBX", "SP",
                                                           "BP",  "ESI", "EDI", "IP"};
inline constexpr char kName[] = "i686";

// The three registers that an address-only walk follows, at this very point of the caller. Only a
// call reveals the instruction pointer. This one is paired with a return, which keeps the CPU's
// predictions and the caller's unwind rules true.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov %%ebp, %2; mov %%esp, %1; call stillpoint_return_address"
               : "=a"(after), "=c"(sp), "=d"(fp));
}

// These are in unwind.S.
extern "C" {
// Stores `chain` at `chain_head`, loads each of kPreserved through its pointer, and jumps to `ip`
// on `sp` with `argument` in kFirstArgument.
[[noreturn]] void stillpoint_resume(Address argument, const Address* const* preserved, Address sp,
                                    Address ip, void* chain_head, const void* chain);
// Not called, but entered with the stack pointer at a Context. It calls kSecondArgument with
// kFirstArgument, and every unwinder takes that Context for the frame that called it.
void stillpoint_enter_from_context();
void stillpoint_call_on_stack(void* argument, void (*function)(void*), Address stack_end);
}

}  // namespace stillpoint::cpu
