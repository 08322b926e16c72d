// What the Linux port needs from each CPU's linux_context.cpp.
#pragma once

#include <stillpoint/address.hpp>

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

}  // namespace stillpoint::os
