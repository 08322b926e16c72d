// How Linux lays out a thread's registers and thread-locals, given each CPU's linux_facts.hpp.

#include <stillpoint/context.hpp>

#include <pthread.h>
#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstring>
#include <utility>

#include "cpu/unwinding.hpp"
#include "linux_facts.hpp"
#include "os/linux/cpu_glue.hpp"

namespace stillpoint {
namespace cpu::defaults {

// A CPU may keep part of its position in another register.
inline Address read_ip(const Word* slot) { return *slot; }
inline void write_ip(Word* slot, Address ip) { *slot = ip; }

}  // namespace cpu::defaults

namespace {

// calls.S relies on these.
static_assert(offsetof(Context, registers) == 0 &&
              sizeof(Context) == (cpu::kRegisterCount + 3) * sizeof(Address));

using cpu::Word;

// The registers of a signal or of ptrace, where `slots` says which word holds each.
Context read_registers(const void* words, std::span<const std::uint16_t> slots) {
  Context context;
  for (unsigned number = 0; number < slots.size(); ++number) {
    const Word* slot = static_cast<const Word*>(words) + slots[number];
    context.set(number, number == cpu::kInstructionPointer ? cpu::read_ip(slot) : *slot);
  }
  context.interrupted = true;
  return context;
}

// Only what differs is written, since some numbers share a word.
void write_registers(const Context& context, void* words, std::span<const std::uint16_t> slots) {
  const Context before = read_registers(words, slots);
  for (unsigned number = 0; number < slots.size(); ++number) {
    Word* slot = static_cast<Word*>(words) + slots[number];
    if (context.get(number) == before.get(number)) continue;
    if (number == cpu::kInstructionPointer) {
      cpu::write_ip(slot, context.ip());
    } else {
      *slot = context.get(number);
    }
  }
}

Address thread_pointer() {
#ifdef __powerpc64__
  Address pointer = 0;
  asm("mr %0, 13" : "=r"(pointer));  // GCC 12 lacks the built-in.
  return pointer;
#else
  return address_of(__builtin_thread_pointer());
#endif
}

// The same for every thread. The descriptor lies below the thread pointer, and the blocks above.
Address tls_blocks_of(Address descriptor) {
  return thread_pointer() - cpu::kThreadPointerBias - pthread_self() + descriptor;
}

}  // namespace

Context Context::from_signal(const void* system_context) {
  Context context = read_registers(system_context, cpu::kSignalFrameSlot);
  context.vector_state = cpu::vector_state_of(*static_cast<const ucontext_t*>(system_context));
  return context;
}

void Context::apply_to_signal(void* system_context) const {
  write_registers(*this, system_context, cpu::kSignalFrameSlot);
}

namespace os {

AddressRange static_tls_around(Address descriptor, std::size_t /*descriptor_bytes*/,
                               std::size_t total_bytes) {
  return {descriptor, tls_blocks_of(descriptor) + total_bytes};
}

Address dtv_slot_of(Address descriptor) { return tls_blocks_of(descriptor) + cpu::kDtvOffset; }

__attribute__((no_sanitize("address", "thread"))) Address
stack_pointer_in(const ucontext_t& frame) {
  return reinterpret_cast<const Word*>(&frame)[cpu::kSignalFrameSlot[cpu::kStackPointer]];
}

// makecontext leaves it in a register, or in no place at all, so a coroutine is run to ask it.
Address coroutine_return_address() {
  static constinit thread_local Address result = 0;
  alignas(cpu::kStackAlignment) Address stack[128];
  ucontext_t contexts[2];
  auto& [caller, coroutine] = contexts;
  getcontext(&coroutine);
  std::memset(&coroutine.uc_sigmask, 0xff, sizeof coroutine.uc_sigmask);
  coroutine.uc_link = &caller;
  coroutine.uc_stack.ss_sp = stack;
  coroutine.uc_stack.ss_size = sizeof stack;
  makecontext(&coroutine, [] { result = address_of(__builtin_return_address(0)); }, 0);
  swapcontext(&caller, &coroutine);
  explicit_bzero(stack, sizeof stack);
  explicit_bzero(contexts, sizeof contexts);
  return cpu::code_address(std::exchange(result, 0));
}

constinit const std::span<const long> kVectorRegisterSets = cpu::kVectorSets;

// The registers past those that ptrace counts as general are only in the vector state.
Context context_from_traced(const TracedRegisters& traced) {
  return read_registers(traced.words, cpu::kTracedSlot);
}

void apply_to_traced(const Context& context, TracedRegisters& traced) {
  const bool jumps = context.ip() != context_from_traced(traced).ip();
  write_registers(context, traced.words, cpu::kTracedSlot);
  if (jumps) cpu::forget_system_call(traced.words);
}

// It claims the link register, and so saves it. A thread that sleeps here can then be walked from
// what /proc says of it.
__attribute__((no_sanitize("address", "thread", "undefined"), no_stack_protector)) long
bare_system_call(long number, long first, long second, long third, long fourth) {
  return cpu::system_call(number, first, second, third, fourth);
}

}  // namespace os
}  // namespace stillpoint
