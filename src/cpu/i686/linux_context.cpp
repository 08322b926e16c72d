// How Linux lays out a thread's registers on 32-bit x86.

#include <stillpoint/context.hpp>

#include <elf.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstring>

#include "os/linux/cpu_glue.hpp"

namespace stillpoint {
namespace {

// context_call.S relies on these.
static_assert(offsetof(Context, vector_state) == 9 * 4 && sizeof(Context) == 48);

// By DWARF number.
constexpr unsigned char kSignalSlots[cpu::kRegisterCount] = {
    REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP, REG_EBP, REG_ESI, REG_EDI, REG_EIP};

using Traced = user_regs_struct;
constexpr decltype(Traced::eax) Traced::* kTracedSlots[cpu::kRegisterCount] = {
    &Traced::eax, &Traced::ecx, &Traced::edx, &Traced::ebx, &Traced::esp,
    &Traced::ebp, &Traced::esi, &Traced::edi, &Traced::eip};

// The x87 image comes first, and says whether an FXSAVE image follows. The kernel uses the spare
// tail of that to say whether XSAVE state follows in turn.
AddressRange vector_state_of(const mcontext_t& machine) {
  if (machine.fpregs == nullptr) return {};
  const auto& state = *reinterpret_cast<const _fpstate*>(machine.fpregs);
  constexpr unsigned short kOnlyX87 = 0xffff;
  const Address x87_end = address_of(state._fxsr_env);
  if (state.magic == kOnlyX87) return {address_of(&state), x87_end};
  _fpx_sw_bytes tail;
  std::memcpy(&tail, pointer_to(address_of(&state + 1) - sizeof tail), sizeof tail);
  if (tail.magic1 != FP_XSTATE_MAGIC1) return AddressRange::of(&state, sizeof state);
  return {address_of(&state), x87_end + tail.xstate_size};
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
    machine.gregs[kSignalSlots[number]] = static_cast<greg_t>(get(number));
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
  return frame.uc_mcontext.gregs[REG_ESP];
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

const long kVectorRegisterSet = NT_X86_XSTATE;

Context context_from_traced(const user_regs_struct& traced) {
  Context context;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    context.set(number, traced.*kTracedSlots[number]);
  }
  context.interrupted = true;
  return context;
}

void apply_to_traced(const Context& context, user_regs_struct& traced) {
  // Otherwise the kernel would step back over a system call that is no longer there.
  if (context.ip() != static_cast<Address>(traced.eip)) traced.orig_eax = -1;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    traced.*kTracedSlots[number] = static_cast<long>(context.get(number));
  }
}

__attribute__((no_sanitize("address", "thread", "undefined"), no_stack_protector)) long
bare_system_call(long number, long first, long second, long third, long fourth) {
  __asm__ volatile("int $0x80"
                   : "+a"(number)
                   : "b"(first), "c"(second), "d"(third), "S"(fourth)
                   : "memory");
  return number;
}

}  // namespace os
}  // namespace stillpoint
