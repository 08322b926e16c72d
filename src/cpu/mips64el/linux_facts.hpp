// Linux on MIPS64, for risc/linux_context.cpp.
#pragma once

#include <elf.h>
#include <sys/procfs.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "cpu/unwinding.hpp"

namespace stillpoint::cpu {

static_assert(offsetof(ucontext_t, uc_mcontext.gregs) == 8 * kSignalFrameSlot[0] &&
              offsetof(ucontext_t, uc_mcontext.pc) == 8 * kSignalFrameSlot[kPc]);

inline constexpr std::size_t kThreadPointerBias = 0x7000;
inline constexpr std::ptrdiff_t kDtvOffset = -16;

inline constexpr auto kTracedSlot = numbers<33>({{0, 32}, {34}});
inline constexpr long kVectorSets[] = {NT_PRFPREG, NT_MIPS_MSA};
// The kernel keeps its note of a call to restart in the place of $0, which ptrace does not write.
inline void forget_system_call(elf_gregset_t&) {}

// With hi and lo. The upper halves of MSA's registers follow the kernel's 16-byte signal mask.
inline AddressRange vector_state_of(const ucontext_t& context) {
  constexpr unsigned kHasExtension = 1 << 3;
  const mcontext_t& machine = context.uc_mcontext;
  const Address begin = address_of(&machine.fpregs);
  if ((machine.used_math & kHasExtension) == 0) return {begin, address_of(&machine.pc)};
  const Address extension = address_of(&context.uc_sigmask) + 16;
  return {begin, extension + pointer_to<const std::uint32_t>(extension)[1]};
}

[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  register long v0 asm("$2");
  register long a0 asm("$4") = a;
  register long a1 asm("$5") = b;
  register long a2 asm("$6") = c;
  register long a3 asm("$7") = d;
  asm volatile("move $2, %2; syscall"
               : "=&r"(v0), "+r"(a3)
               : "r"(number), "r"(a0), "r"(a1), "r"(a2)
               : "$1", "$3", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25",
                 "$31", "hi", "lo", "memory");
  return a3 != 0 ? -v0 : v0;
}

}  // namespace stillpoint::cpu
