#pragma once

#include <stillpoint/function_ref.hpp>

#include <chrono>

#include "threads/record.hpp"

namespace stillpoint {

// Tries for a lock a little while, before the caller pays for the two system calls of the next
// function.
bool try_lock_patiently(Mutex& mutex);

// Runs `acquire`, which waits for a lock, in a blocking region if the caller can be in one. A
// thread that finds itself suspended afterwards releases the lock until it is resumed.
void acquire_in_blocking_region(FunctionRef<void()> acquire, FunctionRef<void()> release);

// Whether the caller would hold up a stop by waiting as it is. Threads that can be interrupted
// stay out of regions that the program did not ask for, because its handlers may run in them.
bool must_wait_in_blocking_region();

// Runs `wait`, which touches no managed memory, so that it holds up no stop.
void wait_stoppably(FunctionRef<void()> wait);

// Runs `body` with the caller's saved_context valid: the one that it has, or else a new one.
void with_some_saved_context(FunctionRef<void()> body);

// Returns when the caller, which has suspended itself, is resumed. Gives up the registry's lock.
void unlock_and_await_resume(ThreadRecord& self);

// For a thread that stays attached through its exit: from now on a stop interrupts it, so that its
// stack does not go away under a scan.
void prepare_to_end();

}  // namespace stillpoint
