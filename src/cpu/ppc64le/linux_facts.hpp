// Linux on 64-bit PowerPC, for risc/linux_context.cpp.
#pragma once

#include <elf.h>
#include <sys/procfs.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "cpu/unwinding.hpp"

namespace stillpoint::cpu {

static_assert(offsetof(ucontext_t, uc_mcontext.gp_regs) == 8 * kSignalFrameSlot[0] &&
              offsetof(ucontext_t, uc_mcontext.fp_regs[14]) == 8 * kSignalFrameSlot[kF14] &&
              align_up(offsetof(ucontext_t, uc_mcontext.vmx_reserve), 16) + 20 * 16 ==
                  8 * kSignalFrameSlot[kV20]);

inline constexpr std::size_t kThreadPointerBias = 0x7000;
inline constexpr std::ptrdiff_t kDtvOffset = -8;

inline constexpr auto kTracedSlot = numbers<37>({{0, 33}, {PT_LNK}, {PT_CCR, 3, 0}});
inline constexpr long kVectorSets[] = {NT_PRFPREG, NT_PPC_VMX, NT_PPC_VSX};
inline void forget_system_call(elf_gregset_t& registers) { registers[PT_TRAP] = 0; }

// From the count register, which may hold any number, to the lower halves of vs0 to vs31. The
// kernel puts those after the 34 AltiVec registers, past the end of libc's mcontext_t.
inline AddressRange vector_state_of(const ucontext_t& context) {
  constexpr std::size_t kAltivecBytes = 34 * 16;
  constexpr std::size_t kLowerHalvesBytes = 32 * 8;
  const mcontext_t& machine = context.uc_mcontext;
  const Address altivec = align_up(address_of(machine.vmx_reserve), 16);
  return {address_of(&machine.gp_regs[PT_CTR]), altivec + kAltivecBytes + kLowerHalvesBytes};
}

[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  register long r0 asm("r0") = number;
  register long r3 asm("r3") = a;
  register long r4 asm("r4") = b;
  register long r5 asm("r5") = c;
  register long r6 asm("r6") = d;
  asm volatile("sc; bns+ 1f; neg 3, 3; 1:"
               : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6)
               :
               : "r7", "r8", "r9", "r10", "r11", "r12", "cr0", "ctr", "lr", "xer", "memory");
  return r3;
}

}  // namespace stillpoint::cpu
