// What glibc exports for debuggers and sanitizers, and no public call tells.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/thread.hpp>

#include <cstddef>

namespace stillpoint::os::glibc {

// These may run in a signal handler or a stopped world.

// Where the loader's state starts.
Address loader_state();

// A thread's descriptor, with the thread-locals of the modules that have a fixed place beside it.
AddressRange static_tls_of(NativeHandle thread);

// The pointers to a thread's blocks of thread-specific values, and the size of a block.
AddressRange key_blocks_of(NativeHandle thread);
std::size_t key_block_bytes();

}  // namespace stillpoint::os::glibc
