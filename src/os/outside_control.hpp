// What the thread layer needs where threads are dealt with from outside, as on Windows. There a
// thread can be attached without running any code, can be ended by another at any instruction, and
// runs destructors after the last moment at which it could detach itself.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/thread.hpp>

#include <optional>

#include "os/thread_memory.hpp"

namespace stillpoint::os {

bool controls_from_outside();

// A handle stays valid, and its thread's id is not reused, until it is released.
NativeHandle retain_current_thread();
void release_thread(NativeHandle handle);

struct ForeignThread {
  NativeHandle handle;  // Retained.
  SystemStack stack;
};
// Nothing if the thread has ended, or is still being created.
std::optional<ForeignThread> retain_thread(NativeId id);

// From now on `thread` is what Thread::current() gives there.
void bind_thread(NativeHandle handle, Thread& thread);
void unbind_current_thread();

// Whether the thread has begun its exit, or any attached thread has. Neither enters the kernel.
bool is_ending(NativeHandle handle);
bool any_thread_is_ending();
// Whether it will run no more code. Its stack may be gone.
bool has_ended(NativeHandle handle);

// Between the two, a thread that starts waits before it runs any of the program. They nest.
void hold_new_threads();
void admit_new_threads();

// What the system says of a thread that stands still.
struct StackReport {
  AddressRange bounds;  // Of the stack that it runs on, which may be a fiber's. Empty if unknown.
  bool context_is_stale = false;  // Its registers may be those of an earlier moment.
};
StackReport report_stack(NativeHandle handle);

// Leaves out the guard page of a stack that the system commits as it grows, and all below that.
AddressRange committed_part(AddressRange stack);

}  // namespace stillpoint::os
