// What the Linux port needs from each CPU's linux_context.cpp.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>

#include <sys/user.h>
#include <ucontext.h>

#include <cstddef>

namespace stillpoint::os {

// Given a thread's descriptor (its pthread_t): the descriptor together with the static TLS
// blocks, which make `total_bytes`; and where the pointer to its dynamic thread vector is kept.
AddressRange static_tls_around(Address descriptor, std::size_t descriptor_bytes,
                               std::size_t total_bytes);
Address dtv_slot_of(Address descriptor);

// Follows no pointer, so `frame` need not be a real one.
Address stack_pointer_in(const ucontext_t& frame);

// What the first frame of a coroutine made by makecontext returns to.
Address coroutine_return_address();

// Registers as ptrace has them, and its name for the set that holds the vector registers.
Context context_from_traced(const user_regs_struct& traced);
void apply_to_traced(const Context& context, user_regs_struct& traced);
extern const long kVectorRegisterSet;

// The result, or minus the error number. Touches no thread-local storage.
long bare_system_call(long number, long first, long second, long third, long fourth);

}  // namespace stillpoint::os
