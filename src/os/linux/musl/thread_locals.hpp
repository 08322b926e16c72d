#pragma once

#include <pthread.h>

namespace stillpoint::os::musl {

// Learns where a thread keeps its thread-specific values, by storing some under `key`.
void find_key_values(pthread_key_t key);

// Follows settle_modules.
void note_settled_thread_locals();

}  // namespace stillpoint::os::musl
