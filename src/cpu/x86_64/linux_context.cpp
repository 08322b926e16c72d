// How Linux lays out a thread's registers on x86-64.

#include <stillpoint/context.hpp>

#include <elf.h>
#include <sys/user.h>
#include <ucontext.h>

#include <bit>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "os/linux/cpu_glue.hpp"

namespace stillpoint {
namespace {

// context_call.S relies on these.
static_assert(offsetof(Context, vector_state) == 17 * 8 && sizeof(Context) == 160);

// By DWARF number.
constexpr unsigned char kSignalSlots[cpu::kRegisterCount] = {
    REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
    REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

using Traced = user_regs_struct;
constexpr decltype(Traced::rax) Traced::* kTracedSlots[cpu::kRegisterCount] = {
    &Traced::rax, &Traced::rdx, &Traced::rcx, &Traced::rbx, &Traced::rsi, &Traced::rdi,
    &Traced::rbp, &Traced::rsp, &Traced::r8,  &Traced::r9,  &Traced::r10, &Traced::r11,
    &Traced::r12, &Traced::r13, &Traced::r14, &Traced::r15, &Traced::rip};

// The FXSAVE image comes first. The kernel uses its spare tail to say that XSAVE state follows.
AddressRange vector_state_of(const mcontext_t& machine) {
  if (machine.fpregs == nullptr) return {};
  const AddressRange legacy = AddressRange::of(machine.fpregs, sizeof *machine.fpregs);
  _fpx_sw_bytes tail;
  std::memcpy(&tail, pointer_to(legacy.end - sizeof tail), sizeof tail);
  if (tail.magic1 != FP_XSTATE_MAGIC1) return legacy;
  return AddressRange::of(machine.fpregs, tail.xstate_size);
}

}  // namespace

Context Context::from_signal(const void* system_context) {
  const mcontext_t& machine = static_cast<const ucontext_t*>(system_context)->uc_mcontext;
  Context context;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    context.set(number, machine.gregs[kSignalSlots[number]]);
  }
  context.vector_state = vector_state_of(machine);
  context.interrupted = true;
  return context;
}

void Context::apply_to_signal(void* system_context) const {
  mcontext_t& machine = static_cast<ucontext_t*>(system_context)->uc_mcontext;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    machine.gregs[kSignalSlots[number]] = get(number);
  }
}

namespace os {

// The thread pointer is the address of the descriptor, and the TLS blocks lie below it.
AddressRange static_tls_around(Address descriptor, std::size_t descriptor_bytes,
                               std::size_t total_bytes) {
  const Address end = descriptor + descriptor_bytes;
  return {end - total_bytes, end};
}

Address dtv_slot_of(Address descriptor) { return descriptor + sizeof(Address); }

__attribute__((no_sanitize("address", "thread"))) Address
stack_pointer_in(const ucontext_t& frame) {
  return frame.uc_mcontext.gregs[REG_RSP];
}

Address coroutine_return_address() {
  Address stack[16];
  ucontext_t coroutine{};
  coroutine.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  makecontext(&coroutine, [] {}, 0);
  const Address result = *pointer_to<Address>(stack_pointer_in(coroutine));
  explicit_bzero(stack, sizeof stack);
  return result;
}

constexpr long kVectorSets[] = {NT_X86_XSTATE};
constinit const std::span<const long> kVectorRegisterSets = kVectorSets;

Context context_from_traced(const TracedRegisters& words) {
  const auto traced = std::bit_cast<Traced>(words);
  Context context;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    context.set(number, traced.*kTracedSlots[number]);
  }
  context.interrupted = true;
  return context;
}

void apply_to_traced(const Context& context, TracedRegisters& words) {
  auto traced = std::bit_cast<Traced>(words);
  // Otherwise the kernel would step back over a system call that is no longer there.
  if (context.ip() != traced.rip) traced.orig_rax = -1;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    traced.*kTracedSlots[number] = context.get(number);
  }
  words = std::bit_cast<TracedRegisters>(traced);
}

__attribute__((no_sanitize("address", "thread", "undefined"), no_stack_protector)) long
bare_system_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(r10)
                   : "rcx", "r11", "memory");
  return number;
}

}  // namespace os
}  // namespace stillpoint
