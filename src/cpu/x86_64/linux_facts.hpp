// Linux on x86-64, for x86/linux_context.cpp.
#pragma once

#include <stillpoint/context.hpp>

#include <sys/user.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>

namespace stillpoint::cpu {

// context_call.S relies on these.
static_assert(offsetof(Context, vector_state) == 17 * 8 && sizeof(Context) == 160);

// By DWARF number.
inline constexpr unsigned char kSignalSlots[kRegisterCount] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
    REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

using Traced = user_regs_struct;
inline constexpr decltype(Traced::rax) Traced::* kTracedSlots[kRegisterCount] = {
    &Traced::rax, &Traced::rdx, &Traced::rcx, &Traced::rbx, &Traced::rsi, &Traced::rdi,
    &Traced::rbp, &Traced::rsp, &Traced::r8,  &Traced::r9,  &Traced::r10, &Traced::r11,
    &Traced::r12, &Traced::r13, &Traced::r14, &Traced::r15, &Traced::rip};
inline constexpr auto kTracedSystemCall = &Traced::orig_rax;

// What a signal's floating-point state has before the FXSAVE image.
inline constexpr std::size_t kX87ImageBytes = 0;
inline bool has_fxsave_image(const mcontext_t&) { return true; }

[[gnu::always_inline]] inline long system_call(long number, long a, long b, long c, long d) {
  register long r10 asm("r10") = d;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace stillpoint::cpu
