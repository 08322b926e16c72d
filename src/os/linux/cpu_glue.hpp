// What the Linux port needs from each CPU's linux_context.cpp.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>

#include <sys/procfs.h>
#include <ucontext.h>

#include <cstddef>
#include <span>

namespace stillpoint::os {

// Given a thread's descriptor (its pthread_t): the descriptor together with the static TLS
// blocks, which make `total_bytes`; and where the pointer to its dynamic thread vector is kept.
AddressRange static_tls_around(Address descriptor, std::size_t descriptor_bytes,
                               std::size_t total_bytes);
Address dtv_slot_of(Address descriptor);

// Follows no pointer, so `frame` need not be a real one.
Address stack_pointer_in(const ucontext_t& frame);

// What the first frame of a coroutine made by makecontext returns to. Zero if the program
// has no makecontext.
Address coroutine_return_address();

// Registers as ptrace has them, and its names for the sets that hold the floating-point and vector
// registers. A CPU may lack any set but the first.
struct TracedRegisters {
  elf_gregset_t words;
};
Context context_from_traced(const TracedRegisters& traced);
void apply_to_traced(const Context& context, TracedRegisters& traced);
extern const std::span<const long> kVectorRegisterSets;

// The result, or minus the error number. Touches no thread-local storage.
long bare_system_call(long number, long first, long second, long third, long fourth);

}  // namespace stillpoint::os
