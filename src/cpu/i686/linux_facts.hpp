// Linux on 32-bit x86, for x86/linux_context.cpp.
#pragma once

#include <stillpoint/context.hpp>

#include <sys/user.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "unwind_facts.hpp"

namespace stillpoint::cpu {

// context_call.S relies on these.
static_assert(offsetof(Context, vector_state) == 9 * 4 && sizeof(Context) == 48);

inline constexpr auto& kSignalSlots = kSignalFrameSlot;
static_assert(kSignalSlots[kEax] == REG_EAX && kSignalSlots[kEip] == REG_EIP);

using Traced = user_regs_struct;
inline constexpr decltype(Traced::eax) Traced::* kTracedSlots[kRegisterCount] = {
    &Traced::eax, &Traced::ecx, &Traced::edx, &Traced::ebx, &Traced::esp,
    &Traced::ebp, &Traced::esi, &Traced::edi, &Traced::eip};
inline constexpr auto kTracedSystemCall = &Traced::orig_eax;

// What a signal's floating-point state has before the FXSAVE image.
inline constexpr std::size_t kX87ImageBytes = sizeof(_libc_fpstate);
inline bool has_fxsave_image(const mcontext_t& machine) {
  return machine.fpregs->status >> 16 == 0;
}

[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  asm volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d) : "memory");
  return number;
}

}  // namespace stillpoint::cpu
