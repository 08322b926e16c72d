// Suspending another thread.
#pragma once

#include <stillpoint/function_ref.hpp>
#include <stillpoint/sync.hpp>

#include <chrono>

#include "os/windows/win32.hpp"

namespace stillpoint::os {

// SuspendThread takes effect some time after it returns, so two threads could suspend each other
// for good. Whoever suspends a thread holds this gate until that has taken effect.
// False if the timeout passes, or at once if the caller holds it already.
bool enter_suspension_gate(std::chrono::nanoseconds timeout = kForever);
void leave_suspension_gate();

// With the gate held. Returns once the thread stands still, with the parts of `context` filled in
// that its flags ask for. False, and the thread runs on, if either step fails.
bool suspend_thread(HANDLE thread, CONTEXT* context);

// Suspends the thread, runs `meanwhile`, and resumes it. Everything that the thread had written is
// then visible. False if it has ended, or has not yet come to exist. Takes the gate.
bool pass_through_kernel(HANDLE thread, FunctionRef<void()> meanwhile = [] {});

}  // namespace stillpoint::os
