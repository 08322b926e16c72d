// Linux on 64-bit RISC-V, for risc/linux_context.cpp.
#pragma once

#include <elf.h>
#include <sys/auxv.h>
#include <sys/procfs.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "cpu/unwinding.hpp"

namespace stillpoint::cpu {

static_assert(offsetof(ucontext_t, uc_mcontext.__gregs) == 8 * kSignalFrameSlot[kPc] &&
              offsetof(ucontext_t, uc_mcontext.__fpregs.__d.__f[8]) == 8 * kSignalFrameSlot[kFs0]);

inline constexpr std::size_t kThreadPointerBias = 0;
inline constexpr std::ptrdiff_t kDtvOffset = -16;

// x0 has no slot, and reads as the program counter.
inline constexpr auto kTracedSlot = numbers<33>({{0, 32}, {0}});
inline constexpr long kVectorSets[] = {NT_PRFPREG, /*NT_RISCV_VECTOR*/ 0x901};
inline void forget_system_call(elf_gregset_t&) {}  // The kernel sees that the address has changed.

// Where there are vector registers, their record begins in the context's last word.
inline AddressRange vector_state_of(const ucontext_t& context) {
  constexpr unsigned kVectorMagic = 0x53465457;
  const auto& floats = context.uc_mcontext.__fpregs;
  const unsigned* header = &floats.__q.__glibc_reserved[1];
  const bool has_vectors = (getauxval(AT_HWCAP) >> ('V' - 'A') & 1) != 0;
  if (!has_vectors || header[0] != kVectorMagic)
    return AddressRange::of(&floats.__d.__f, sizeof floats.__d.__f);
  return {address_of(&floats), address_of(header) + header[1]};
}

[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  register long a7 asm("a7") = number;
  register long a0 asm("a0") = a;
  register long a1 asm("a1") = b;
  register long a2 asm("a2") = c;
  register long a3 asm("a3") = d;
  asm volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2), "r"(a3) : "ra", "memory");
  return a0;
}

}  // namespace stillpoint::cpu
