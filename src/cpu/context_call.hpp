// Calls that leave a record of the caller's registers. Each CPU has them in assembly.
#pragma once

#include <stillpoint/context.hpp>

namespace stillpoint::cpu {

using ContextFunction = void (*)(void* first, void* second, const Context& caller);

// Runs function(first, second, context), with the caller's context stored on the stack.
extern "C" void stillpoint_call_with_context(void* first, void* second, ContextFunction function);

// The same, but if an exception or a cancellation unwinds the call, the unwinder runs
// stillpoint_unwind_region, a personality routine. That needs no C++ runtime.
extern "C" void stillpoint_call_in_region(void* first, void* second, ContextFunction function);

// What that routine does for an exception, for a system whose unwinder calls something else.
extern "C" void stillpoint_leave_region();

}  // namespace stillpoint::cpu
