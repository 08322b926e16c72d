// Blocking and active regions, and the other calls that save the caller's registers
//
// A region takes a function rather than being a scope. The caller's frames then cannot change
// while another thread scans them, and a pointer cannot move from one of them into a register
// after the registers were saved.

#include "threads/regions.hpp"

#include <bit>

#include "base/check.hpp"
#include "cpu/context_call.hpp"
#include "os/spin.hpp"
#include "os/thread_local.hpp"
#include "os/threads.hpp"
#include "threads/parking.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

using Body = FunctionRef<void()>;

// Calls `function` with a Body, whose two words travel in registers. So the public entry points
// leave no frame, and the saved context is their caller's.
template <void (*kFunction)(Body, const Context&), auto kCall = cpu::stillpoint_call_with_context>
void call_with_context(Body body) {
  using Words = std::array<void*, 2>;
  const auto words = std::bit_cast<Words>(body);
  kCall(words[0], words[1], [](void* first, void* second, const Context& caller) {
    kFunction(std::bit_cast<Body>(Words{first, second}), caller);
  });
}

// A thread that has been asked to stop parks first. Any signal is then behind it, and cannot
// interrupt the call that it is about to make.
void begin_blocking(ThreadRecord& self) {
  while (!self.change_state(ThreadState::kRunning, ThreadState::kBlocking)) self.poll();
}

// A handler of the program may call run_active. It must not find the lock half taken, and it may
// have woken the thread already.
SP_NOINLINE bool try_wake_from_dormancy(ThreadRecord& self) {
  const os::InterruptsHeld held;
  const registry::Lock lock;
  if (self.suspend_count.load(std::memory_order_relaxed) != 0) return false;
  if (self.state() == ThreadState::kDormant) registry::awake().push_front(self);
  self.set_state(ThreadState::kRunning);
  return true;
}

// Fails only if the thread is suspended.
bool try_end_blocking(ThreadRecord& self) {
  return self.change_state(ThreadState::kBlocking, ThreadState::kRunning) ||
         try_wake_from_dormancy(self);
}

void end_blocking(ThreadRecord& self) {
  while (!try_end_blocking(self)) await_resume(self);
}

// A stop may read the chain of regions at any instruction.
void set_region(ThreadRecord& self, Region* region) {
  std::atomic_signal_fence(std::memory_order_release);
  self.region = region;
}

// The ways out of a region. A handler may jump out of one that is half entered or half left, so
// they do only what remains to be done.
void leave_blocking(ThreadRecord& self) {
  if (self.is_blocking()) end_blocking(self);
  set_region(self, self.region->outer);
}

void leave_active(ThreadRecord& self) {
  self.region->active_at = 0;
  if (!self.is_blocking()) begin_blocking(self);
}

// What a frame owes when it ends. The chain is not in the record, because it outlasts a detach.
struct Departure {
  void (*leave)(ThreadRecord&);
  const Region* region;
  Departure* outer;
  os::FrameGuard guard;
};
SP_THREAD_LOCAL ThreadLocal<Departure*> next_departure;

// The body may have detached the thread, and attached it again.
void depart(void* erased) {
  const Departure& departure = *static_cast<Departure*>(erased);
  ThreadRecord* self = ThreadRecord::current();
  if (self != nullptr && self->region == departure.region) departure.leave(*self);
  *next_departure = departure.outer;
}

void depart_and_disarm(Departure& departure) {
  depart(&departure);
  os::disarm(departure.guard);
}

// Not instrumented, so that the guard is not moved to a fake frame.
SP_NO_SANITIZE("address")
void run_then_leave(auto enter_and_run, void (*leave)(ThreadRecord&), const Region* region) {
  Departure departure{leave, region, *next_departure, {}};
  os::arm(departure.guard, depart, &departure);
  *next_departure = &departure;
  enter_and_run();
  depart_and_disarm(departure);
}

void blocking_frame(Body body, const Context& caller) {
  ThreadRecord& self = *ThreadRecord::current();
  Region region{caller, self.region};
  const auto enter_and_run = [&] {
    set_region(self, &region);
    begin_blocking(self);
    body();
  };
  run_then_leave(enter_and_run, leave_blocking, &region);
}

void active_frame(Body body, const Context& caller) {
  ThreadRecord& self = *ThreadRecord::current();
  const auto enter_and_run = [&] {
    end_blocking(self);
    self.region->active_at = caller.sp();
    body();
  };
  run_then_leave(enter_and_run, leave_active, self.region);
}

void saved_context_frame(Body body, const Context& caller) {
  ThreadRecord& self = *ThreadRecord::current();
  const Context* outer = std::exchange(self.saved_context, &caller);
  body();
  if (Thread::current() == &self) self.saved_context = outer;
}

// Inside a critical region a thread must not count as still.
bool can_block(const ThreadRecord* self) {
  return self != nullptr && !self->is_blocking() && !self->in_critical_region();
}

}  // namespace

void cpu::stillpoint_leave_region() {
  if (*next_departure != nullptr) depart_and_disarm(**next_departure);
}

void run_blocking(Body body) {
  if (!can_block(ThreadRecord::current())) return body();
  call_with_context<blocking_frame, cpu::stillpoint_call_in_region>(body);
}

void run_active(Body body) {
  const ThreadRecord* self = ThreadRecord::current();
  if (self == nullptr || !self->is_blocking()) return body();
  call_with_context<active_frame, cpu::stillpoint_call_in_region>(body);
}

void with_saved_context(Body body) {
  if (Thread::current() == nullptr) return body();
  call_with_context<saved_context_frame>(body);
}

void with_some_saved_context(Body body) {
  const ThreadRecord* self = ThreadRecord::current();
  if (self != nullptr && self->saved_context != nullptr) return body();
  with_saved_context(body);
}

void acquire_in_blocking_region(Body acquire, Body release) {
  ThreadRecord* self = ThreadRecord::current();
  if (!can_block(self)) return acquire();
  // The program did not ask for this region, so its handlers may touch managed memory.
  const os::InterruptsHeld held;
  Context here;
  here.capture();
  Region region{here, self->region};
  set_region(*self, &region);
  begin_blocking(*self);
  for (acquire(); !try_end_blocking(*self); acquire()) {
    release();
    await_resume(*self);
  }
  set_region(*self, region.outer);
}

bool must_wait_in_blocking_region() {
  const ThreadRecord* self = ThreadRecord::current();
  return can_block(self) && self->stop_mode() == StopMode::kCooperative;
}

void wait_stoppably(Body wait) { must_wait_in_blocking_region() ? run_blocking(wait) : wait(); }

// Each try takes the lock's cache line from the holder, so the tries grow rarer.
bool try_lock_patiently(Mutex& mutex) {
  constexpr std::chrono::nanoseconds kFirstTry{250};
  constexpr std::chrono::nanoseconds kLastTry{8'000};
  if (mutex.try_lock()) return true;
  const std::chrono::nanoseconds start = monotonic_time();
  for (auto after = kFirstTry; after <= kLastTry; after *= 2) {
    while (monotonic_time() < start + after) cpu_relax();
    if (mutex.try_lock()) return true;
  }
  return false;
}

void lock_blocking(Mutex& mutex) {
  if (try_lock_patiently(mutex)) return;
  acquire_in_blocking_region([&] { mutex.lock(); }, [&] { mutex.unlock(); });
}

void unlock_and_await_resume(ThreadRecord& self) {
  run_blocking([&] {
    self.set_state(ThreadState::kDormant);
    registry::AwakeList::remove(self);
    registry::unlock();
    await_resume(self);
  });
}

void prepare_to_end() {
  ThreadRecord* self = ThreadRecord::current();
  if (self == nullptr) return;
  self->set_stop_mode(StopMode::kPreemptive);
  if (self->is_blocking()) end_blocking(*self);
  set_region(*self, nullptr);
  self->note_normal_end();
}

void Fiber::park(Body switch_away) {
  cpu::stillpoint_call_with_context(
      this, &switch_away, [](void* fiber, void* body, const Context& caller) {
        static_cast<Fiber*>(fiber)->set_parked_at(address_of(&caller));
        (*static_cast<Body*>(body))();
        static_cast<Fiber*>(fiber)->set_parked_at(0);
      });
}

}  // namespace stillpoint
