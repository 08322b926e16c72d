#include "threads/record.hpp"

#include "base/check.hpp"
#include "os/outside_control.hpp"
#include "os/threads.hpp"
#include "threads/registry.hpp"

namespace stillpoint {

const char* name_of(ThreadState state) {
  constexpr const char* kNames[] = {"running", "requested", "parked",  "released",
                                    "frozen",  "blocking",  "dormant", "detached"};
  return kNames[static_cast<unsigned>(state)];
}

void ThreadRecord::begin_life(NativeId id, NativeHandle handle, const os::SystemStack& stack) {
  native_id_ = id;
  native_handle_ = interrupts.handle = handle;
  stack_ = stack.bounds;
  is_main_ = stack.is_main;
  was_launched_ = ended_normally_ = false;
  stack_grows = stack.grows;
  known_mapped_from = stack.grows ? stack.bounds.end : stack.bounds.begin;
  fake_stack = os::current_fake_stack();
  set_state(ThreadState::kRunning);
  std::atomic_signal_fence(std::memory_order_release);
  os::bind_thread(handle, *this);
}

void ThreadRecord::end_life() {
  os::release_thread(native_handle_);
  serial_.fetch_add(1, std::memory_order_release);
  set_state(ThreadState::kDetached);
  critical_depth_.store(0, std::memory_order_relaxed);
  set_runtime_data(nullptr);
  set_stack_base(0);
  set_stop_mode(StopMode::kPreemptive);
  own_fiber_.set_parked_at(0);
  transitions_ = nullptr;
  region = nullptr;
  saved_context = nullptr;
  alternate_in_use = declared_alternate = {};
  suspend_count.store(0, std::memory_order_relaxed);
  stalled_before.store(false, std::memory_order_relaxed);
  interrupts.reset();
  held = false;
  missed_turns = 0;
  given_name[0] = '\0';
}

void ThreadRecord::survive_fork(NativeId id) {
  native_id_ = id;
  change_state(ThreadState::kRequested, ThreadState::kRunning);
  suspend_count.store(0, std::memory_order_relaxed);
  interrupts.reset();
  held = false;
}

const Context& ThreadRecord::still_context() const {
  if (this == current()) return *saved_context;
  const ThreadState now = state();
  if (now == ThreadState::kParked) return *parked_context;
  if (now == ThreadState::kFrozen) return frozen_context;
  SP_CHECK(now == ThreadState::kDormant, "thread ", id(), " should be still but is ", name_of(now));
  return region->entry;
}

AddressRange current_stack() {
  const Thread* self = Thread::current();
  return self != nullptr ? self->stack() : os::current_stack(/*may_allocate=*/true).bounds;
}

ThreadName Thread::name() const {
  const registry::Lock lock;
  const ThreadName& given = static_cast<const ThreadRecord*>(this)->given_name;
  return given[0] != '\0' ? given : os::thread_name(native_id_);
}

ThreadName Thread::peek_name() const {
  ThreadName name = static_cast<const ThreadRecord*>(this)->given_name;
  name.back() = '\0';
  return name;
}

void Thread::set_name(std::string_view name) {
  // Never cut inside a UTF-8 sequence.
  std::size_t length = std::min(name.size(), std::tuple_size_v<ThreadName> - 1);
  while (length > 0 && length < name.size() && (name[length] & 0xc0) == 0x80) --length;
  const registry::Lock lock;
  TextWriter(ThreadRecord::of(*this).given_name) << std::string_view(name.data(), length);
}

void Thread::set_alternate_stack(AddressRange stack) {
  const registry::Lock lock;
  ThreadRecord::of(*this).declared_alternate = stack;
}

}  // namespace stillpoint
