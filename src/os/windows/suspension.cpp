#include "os/windows/suspension.hpp"

#include <stillpoint/system.hpp>

#include "os/outside_control.hpp"
#include "os/threads.hpp"
#include "os/windows/thread_table.hpp"
#include "os/windows/threads.hpp"

namespace stillpoint {
namespace os {
namespace {

constinit std::atomic<std::uint32_t> gate_holder{0};

}  // namespace

bool enter_suspension_gate(std::chrono::nanoseconds timeout) {
  const std::uint32_t self = GetCurrentThreadId();
  const std::chrono::nanoseconds began = timeout == kForever ? kForever : monotonic_time();
  for (std::uint32_t holder = 0; !gate_holder.compare_exchange_strong(holder, self); holder = 0) {
    const auto left = timeout == kForever ? kForever : timeout - (monotonic_time() - began);
    if (holder == self || left.count() <= 0) return false;
    wait_on_address(gate_holder, holder, left);
  }
  return true;
}

void leave_suspension_gate() {
  gate_holder.store(0, std::memory_order_release);
  wake_all(gate_holder);
}

bool suspend_thread(HANDLE thread, CONTEXT* context) {
  if (SuspendThread(thread) == static_cast<DWORD>(-1)) return false;
  if (GetThreadContext(thread, context) != 0) return true;
  ResumeThread(thread);
  return false;
}

bool pass_through_kernel(HANDLE thread, FunctionRef<void()> meanwhile) {
  const LastErrorKept kept;
  // Wine lists a thread before it exists, and would wait for its context for ever if its creator
  // is frozen.
  for (; environment_of(thread) != nullptr; sleep_for(std::chrono::microseconds(50))) {
    CONTEXT context;
    context.ContextFlags = CONTEXT_CONTROL;
    const bool entered = enter_suspension_gate();
    const bool suspended = suspend_thread(thread, &context);
    const bool ended = has_ended(address_of(thread));
    if (suspended && !ended) meanwhile();
    if (suspended) ResumeThread(thread);
    if (entered) leave_suspension_gate();
    if (suspended || ended) return !ended;
  }
  return false;
}

}  // namespace os

bool enable_process_barrier() { return true; }

// Wine's FlushProcessWriteBuffers does nothing.
bool process_barrier() {
  if (!os::under_wine()) {
    FlushProcessWriteBuffers();
    return true;
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  os::for_each_thread_handle([](HANDLE thread, DWORD id) {
    if (id != GetCurrentThreadId()) os::pass_through_kernel(thread);
  });
  return false;
}

}  // namespace stillpoint
