// How Linux lays out a thread's registers on x86, given the linux_facts.hpp of either width.

#include <stillpoint/context.hpp>

#include <elf.h>
#include <ucontext.h>

#include <bit>
#include <cstdint>
#include <cstring>

#include "linux_facts.hpp"
#include "os/linux/cpu_glue.hpp"

#pragma weak makecontext  // musl leaves it to another library.

namespace stillpoint {
namespace {

// The kernel uses the spare tail of the FXSAVE image to say that XSAVE state follows.
struct FxsaveImage {
  static constexpr std::uint32_t kHasXsave = 0x46505853;

  std::uint8_t registers[464];
  std::uint32_t magic;
  std::uint32_t unused[3];
  std::uint32_t xsave_bytes;
  std::uint32_t padding[7];
};

AddressRange vector_state_of(const mcontext_t& machine) {
  if (machine.fpregs == nullptr) return {};
  const Address begin = address_of(machine.fpregs);
  const Address x87_end = begin + cpu::kX87ImageBytes;
  if (!cpu::has_fxsave_image(machine)) return {begin, x87_end};
  const auto& image = *pointer_to<const FxsaveImage>(x87_end);
  return {begin,
          x87_end + (image.magic == FxsaveImage::kHasXsave ? image.xsave_bytes : sizeof image)};
}

}  // namespace

Context Context::from_signal(const void* system_context) {
  const mcontext_t& machine = static_cast<const ucontext_t*>(system_context)->uc_mcontext;
  Context context;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    context.set(number, machine.gregs[cpu::kSignalSlots[number]]);
  }
  context.vector_state = vector_state_of(machine);
  context.interrupted = true;
  return context;
}

void Context::apply_to_signal(void* system_context) const {
  mcontext_t& machine = static_cast<ucontext_t*>(system_context)->uc_mcontext;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    machine.gregs[cpu::kSignalSlots[number]] = get(number);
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
  return frame.uc_mcontext.gregs[cpu::kSignalSlots[cpu::kStackPointer]];
}

Address coroutine_return_address() {
  const volatile auto make = &makecontext;
  if (make == nullptr) return 0;
  Address stack[16];
  ucontext_t coroutine{};
  coroutine.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = sizeof stack};
  make(&coroutine, [] {}, 0);
  const Address result = *pointer_to<Address>(stack_pointer_in(coroutine));
  explicit_bzero(stack, sizeof stack);
  return result;
}

constexpr long kVectorSets[] = {NT_X86_XSTATE};
constinit const std::span<const long> kVectorRegisterSets = kVectorSets;

Context context_from_traced(const TracedRegisters& words) {
  const auto traced = std::bit_cast<cpu::Traced>(words);
  Context context;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    context.set(number, traced.*cpu::kTracedSlots[number]);
  }
  context.interrupted = true;
  return context;
}

void apply_to_traced(const Context& context, TracedRegisters& words) {
  auto traced = std::bit_cast<cpu::Traced>(words);
  // Otherwise the kernel would step back over a system call that is no longer there.
  if (context.ip() != context_from_traced(words).ip()) traced.*cpu::kTracedSystemCall = -1;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    traced.*cpu::kTracedSlots[number] = context.get(number);
  }
  words = std::bit_cast<TracedRegisters>(traced);
}

__attribute__((no_sanitize("address", "thread", "undefined"), no_stack_protector)) long
bare_system_call(long number, long first, long second, long third, long fourth) {
  return cpu::system_call(number, first, second, third, fourth);
}

}  // namespace os
}  // namespace stillpoint
