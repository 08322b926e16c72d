// Linux on 32-bit ARM, for risc/linux_context.cpp.
#pragma once

#include <elf.h>
#include <sys/procfs.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "cpu/unwinding.hpp"

namespace stillpoint::cpu {

// The record begins with a mark and its size.
static_assert(offsetof(ucontext_t, uc_mcontext.arm_r0) == 4 * kSignalFrameSlot[0] &&
              offsetof(ucontext_t, uc_regspace[2 + 2 * 8]) == 4 * kSignalFrameSlot[kD8]);

inline constexpr std::size_t kThreadPointerBias = 0;
inline constexpr std::ptrdiff_t kDtvOffset = 0;

inline constexpr auto kTracedSlot = numbers<16>({{0, 16}});
inline constexpr long kVectorSets[] = {NT_ARM_VFP};
inline void forget_system_call(elf_gregset_t&) {}  // The kernel sees that the address has changed.

// The status register is the next word. A jump also ends any block of conditional instructions.
inline Address read_ip(const Word* slot) { return slot[0] | ((slot[1] >> kThumbStatusBit) & 1); }
inline void write_ip(Word* slot, Address ip) {
  constexpr Address kIfThenState = 0x0600fc00;
  slot[0] = cpu::code_address(ip);
  slot[1] = (slot[1] & ~(kIfThenState | 1U << kThumbStatusBit)) | (ip & 1) << kThumbStatusBit;
}

// All 32 double registers, which are NEON's too.
inline AddressRange vector_state_of(const ucontext_t& context) {
  return AddressRange::of(&context.uc_regspace[2], 32 * sizeof(double));
}

// The compiler may be using r7 as its frame pointer.
[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  register long r0 asm("r0") = a;
  register long r1 asm("r1") = b;
  register long r2 asm("r2") = c;
  register long r3 asm("r3") = d;
  asm volatile("mov ip, r7; mov r7, %1; svc 0; mov r7, ip"
               : "+r"(r0)
               : "r"(number), "r"(r1), "r"(r2), "r"(r3)
               : "ip", "memory");
  return r0;
}

}  // namespace stillpoint::cpu
