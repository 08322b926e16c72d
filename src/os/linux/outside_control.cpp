// On Linux a thread attaches and detaches itself, so there is nothing to do from outside.

#include "os/outside_control.hpp"

#include "os/threads.hpp"

namespace stillpoint {

__thread Thread* detail::current_thread = nullptr;

namespace os {

bool controls_from_outside() { return false; }

NativeHandle retain_current_thread() { return current_thread_handle(); }
void release_thread(NativeHandle) {}
std::optional<ForeignThread> retain_thread(NativeId) { return std::nullopt; }
void bind_thread(NativeHandle, Thread& thread) { detail::current_thread = &thread; }
void unbind_current_thread() { detail::current_thread = nullptr; }

bool is_ending(NativeHandle) { return false; }
bool any_thread_is_ending() { return false; }
bool has_ended(NativeHandle) { return false; }

void hold_new_threads() {}
void admit_new_threads() {}

StackReport report_stack(NativeHandle) { return {}; }
AddressRange committed_part(AddressRange stack) { return stack; }

}  // namespace os
}  // namespace stillpoint
