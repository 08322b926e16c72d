// Linux on AArch64, for risc/linux_context.cpp.
#pragma once

#include <elf.h>
#include <sys/procfs.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "cpu/unwinding.hpp"

namespace stillpoint::cpu {

static_assert(offsetof(ucontext_t, uc_mcontext.regs) == 8 * kSignalFrameSlot[0] &&
              offsetof(ucontext_t, uc_mcontext.__reserved) + offsetof(fpsimd_context, vregs[8]) ==
                  8 * kSignalFrameSlot[kD8]);

inline constexpr std::size_t kThreadPointerBias = 0;
inline constexpr std::ptrdiff_t kDtvOffset = 0;

inline constexpr auto kTracedSlot = numbers<33>({{0, 33}});
inline constexpr long kVectorSets[] = {NT_PRFPREG, NT_ARM_SVE};
inline void forget_system_call(elf_gregset_t&) {}  // The kernel sees that the address has changed.

// A list of records. Wide SVE registers spill out of the context, to just past the list's end.
inline AddressRange vector_state_of(const ucontext_t& context) {
  const Address begin = address_of(context.uc_mcontext.__reserved);
  for (Address at = begin;;) {
    const auto& record = *pointer_to<const _aarch64_ctx>(at);
    if (record.magic == 0) return {begin, at};
    if (record.magic == EXTRA_MAGIC) {
      const auto& extra = *pointer_to<const extra_context>(at);
      return {begin, extra.datap + extra.size};
    }
    at += record.size;
  }
}

[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "x30", "memory");
  return x0;
}

}  // namespace stillpoint::cpu
