// What the thread layer knows of one thread
//
// One word says whether a thread may touch managed memory. The thread itself changes it, and so
// does the requester: whoever holds the registry's lock. Where both could, it is a
// compare-and-swap, and so there is no other protocol between them.
//
//   the thread     Running   -> Blocking   enters a blocking region
//                  Blocking  -> Running    leaves it
//                  Dormant   -> Running    leaves it, holding the lock, unless suspended
//                  Requested -> Parked     at a poll or in the handler, outside critical regions
//                  Released  -> Running    wakes up
//   the requester  Running   -> Requested  asks
//                  Blocking  -> Dormant    holds a thread that is still already
//                  Released  -> Parked     holds one that has not woken from the last stop
//                  Requested -> Frozen     stopped it from outside
//                  Requested -> Running    gives up
//                  Parked    -> Released   lets go
//                  Frozen    -> Running    lets go
//
// Nothing undoes Dormant at the end of a stop. The thread leaves the list of those that a stop
// looks at, and puts itself back when it wakes, so a stop costs nothing for threads that have
// slept since the last one. tests/threads/suspension.pml is the model of this table.
#pragma once

#include <stillpoint/context.hpp>
#include <stillpoint/stop.hpp>
#include <stillpoint/thread.hpp>

#include <atomic>
#include <cstdint>

#include "base/intrusive_list.hpp"
#include "os/interrupts.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint {

// A blocking region. It lives on the stack of its thread.
struct Region {
  const Context& entry;
  Region* outer;
  // Where run_active was called, or zero. The frames from there to the entry are not roots.
  Address active_at = 0;
};

struct alignas(cpu::kCacheLineBytes) ThreadRecord : Thread {
  explicit ThreadRecord(std::uint32_t id) { id_ = id; }

  static ThreadRecord& of(Thread& thread) { return static_cast<ThreadRecord&>(thread); }
  static ThreadRecord* current() { return static_cast<ThreadRecord*>(Thread::current()); }

  // Describes the thread, makes it Running, and becomes its current one. `handle` is retained.
  void begin_life(NativeId id, NativeHandle handle, const os::SystemStack& stack);
  void note_launched() { was_launched_ = true; }
  void note_normal_end() { ended_normally_ = true; }
  void end_life();
  void survive_fork(NativeId id);

  // Acquire and release both: each change hands the thread's stack from one party to the other.
  bool change_state(ThreadState from, ThreadState to) {
    return state_.compare_exchange_strong(from, to, std::memory_order_acq_rel,
                                          std::memory_order_acquire);
  }
  void set_state(ThreadState state) { state_.store(state, std::memory_order_release); }

  // Only for the thread itself. It goes by the state and not by `region`, because a signal handler
  // may find a region half entered or half left.
  bool is_blocking() const {
    const ThreadState now = state();
    return now == ThreadState::kBlocking || now == ThreadState::kDormant;
  }
  void note_own_stacks(AddressRange alternate) {
    alternate_in_use = alternate;
    fake_stack = os::current_fake_stack();
  }

  // Only for the requester, while the thread is still or is the caller.
  const Context& still_context() const;
  StoppedThread as_stopped() { return StoppedThread(*this); }

  // Written by the thread while it runs, and read by the requester while it is still.
  Region* region = nullptr;
  Context* parked_context = nullptr;
  const Context* saved_context = nullptr;
  AddressRange alternate_in_use;
  void* fake_stack = nullptr;

  std::atomic<std::uint32_t> suspend_count{0};  // Changes under the lock. The thread waits on it.
  std::atomic<Address> last_refused_at{0};      // Where it was last found in a critical region.
  std::atomic<bool> stalled_before{false};
  os::InterruptState interrupts;

  // Guarded by the registry's lock.
  ListLink<ThreadRecord> attached_link;
  ListLink<ThreadRecord> awake_link;
  ThreadRecord* next_free = nullptr;
  ThreadRecord* next_held = nullptr;
  bool held = false;          // By a request that is in progress.
  unsigned missed_turns = 0;  // Stops in a row that found it Released.
  Address known_mapped_from = 0;
  bool stack_grows = false;
  AddressRange declared_alternate;
  Context frozen_context;
  ThreadName given_name = {};
};

}  // namespace stillpoint
