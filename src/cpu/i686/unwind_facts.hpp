// 32-bit x86 and its C calling convention; cpu/unwinding.hpp says what each fact means.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

#include <cstddef>
#include <cstdint>

#include "cpu/fact_types.hpp"

namespace stillpoint::cpu {

inline constexpr unsigned kPreserved[] = {kEbp, kEbx, kEsi, kEdi};

// Calls pass arguments on the stack. A landing pad gets them in these, as a C++ one does.
inline constexpr unsigned kFirstArgument = kEax;
inline constexpr unsigned kSecondArgument = kEdx;
inline constexpr unsigned kReturnColumn = kEip;
inline constexpr std::size_t kStackAlignment = 16;

inline constexpr std::size_t kScratchBelowSp = 64;

// At a function's first instruction the return address is all there is on its stack.
inline constexpr std::ptrdiff_t kEntryDepth = 4;
// The same in DWARF: the CFA is esp + 4, and the return address is one word below it.
inline constexpr std::uint8_t kEntryInstructions[] = {0x0c, kEsp, 4, 0x80 | kEip, 1};

inline constexpr std::uint8_t kSignalFrameSlot[kRegisterCount] = {11, 10, 9, 8, 7, 6, 5, 4, 14};

#ifdef __linux__
// Without a vDSO, handlers return to code of libc's that has no rules. One that was installed
// without SA_SIGINFO has an older kind of frame.
inline constexpr std::uint8_t kSigreturn[] = {0xb8, 173, 0, 0, 0, 0xcd, 0x80};
inline constexpr std::uint8_t kOldSigreturn[] = {0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80};
inline constexpr SignalReturn kSignalReturns[] = {{kSigreturn, 0, 160},
                                                  {kSigreturn, 5, 160},
                                                  {kOldSigreturn, 0, 4},
                                                  {kOldSigreturn, 1, 0},
                                                  {kOldSigreturn, 6, 0}};
#endif

inline constexpr char kRegisterNames[kRegisterCount][4] = {"EAX", "ECX", "EDX", "EBX", "SP",
                                                           "BP",  "ESI", "EDI", "IP"};
inline constexpr char kName[] = "i686";

// Only a call reveals the instruction pointer. This one is paired with a return, which keeps the
// CPU's predictions and the caller's unwind rules true.
[[gnu::always_inline]] inline void read_frame_registers(Address& after, Address& sp, Address& fp) {
  asm volatile("mov %%ebp, %2; mov %%esp, %1; call stillpoint_return_address"
               : "=a"(after), "=c"(sp), "=d"(fp));
}

}  // namespace stillpoint::cpu
