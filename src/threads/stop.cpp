// The stopped world, handshakes and suspension: three uses of one request.

#include <stillpoint/stop.hpp>
#include <stillpoint/system.hpp>

#include <algorithm>

#include "base/check.hpp"
#include "os/outside_control.hpp"
#include "os/spin.hpp"
#include "os/threads.hpp"
#include "threads/discovery.hpp"
#include "threads/parking.hpp"
#include "threads/regions.hpp"
#include "threads/registry.hpp"
#include "threads/request.hpp"
#include "threads/roots.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// A thread that has not woken from one stop is held for the next at no cost. But a program that
// stops it again and again would then starve it, so after a few such turns the requester waits
// for it to wake, and lets it run for a share of the time that it has lost.
class Fairness {
 public:
  void before_holding(const ThreadRecord& thread) {
    if (thread.missed_turns < kMostMissedTurns || thread.state() != ThreadState::kReleased) return;
    const auto has_woken = [&] { return thread.state() != ThreadState::kReleased; };
    if (!owes_time_ && os::cached_cpu_count() > 1) spin_until(has_woken, 20us);
    while (!has_woken() && naps_ < kMostNaps) {
      os::sleep_for(20us);
      ++naps_;
    }
    owes_time_ = true;
  }

  void repay() const {
    if (!owes_time_) return;
    const nanoseconds share = std::clamp<nanoseconds>(monotonic_time() - last_repaid, 0ns, 8ms) / 8;
    if (share < 50us && naps_ == 0) {
      spin_until([] { return false; }, share);
    } else {
      os::sleep_for(share);
    }
    last_repaid = monotonic_time();
  }

 private:
  static constexpr unsigned kMostMissedTurns = 8;
  static constexpr int kMostNaps = 16;
  static inline constinit nanoseconds last_repaid{};

  int naps_ = 0;
  bool owes_time_ = false;
};

// A thread that the system detains, as in an uninterruptible wait, may be waiting for one that has
// stopped. So the requester lets all go, waits for that thread, and begins again. Each attempt
// holds on for longer, or threads that take turns at a slow disk would never all be caught. The
// wait may also be for the requester, so the last attempt takes the thread for any other straggler.
class Attempts {
 public:
  explicit Attempts(nanoseconds given)
      : given_(given), left_(given == kDefaultPatience ? kDetentionFactor * given : given) {}

  bool await(StopRequest& request) {
    const nanoseconds patience = std::min(given_, left_);
    grace_ = std::max(kDetainedAfter, std::min(grace_, patience));
    const bool stopped = request.await(patience, left_ > kDetainedAfter ? grace_ : kForever);
    detained_ = request.detained();
    return stopped;
  }

  bool has_excused() const { return detained_ != 0; }

  // Between two attempts. It counts naps, because the clock runs on while a process is halted.
  void outlast_detention() {
    const auto spend = [this](nanoseconds time) { left_ = std::max(left_ - time, kDetainedAfter); };
    spend(grace_);
    wait_stoppably([&] {
      do {
        os::sleep_for(kNap);
        spend(kNap);
        grace_ += kNap;
      } while (left_ > kDetainedAfter && os::is_detained(detained_));
    });
    grace_ *= 2;
    detained_ = 0;
  }

 private:
  static constexpr int kDetentionFactor = 5;
  static constexpr nanoseconds kNap = 4ms;

  const nanoseconds given_;
  nanoseconds left_;
  nanoseconds grace_ = kDetainedAfter;
  NativeId detained_ = 0;
};

// One that is running is found out when it is interrupted.
void forget_if_ended_while_still(ThreadRecord& thread) {
  if (thread.state() != ThreadState::kRunning) registry::forget_if_ended(thread);
}

enum class Outcome { kStopped, kStalled, kMissedAThread };
constexpr nanoseconds kDiscoveryRetryTime = 1ms;

// With `discovers`, goes on until no thread is left that could have created another.
Outcome stop_others(StopRequest& request, Attempts& attempts, bool discovers) {
  for (const Thread* self = Thread::current();;) {
    registry::awake().for_each([&](ThreadRecord& thread) {
      if (&thread != self) request.ask(thread);
    });
    if (!attempts.await(request)) return Outcome::kStalled;
    const std::optional<unsigned> discovered = discovers ? discover_every_thread() : 0;
    if (!discovered) return Outcome::kMissedAThread;
    if (*discovered == 0) return Outcome::kStopped;
  }
}

StopResult try_with_thread_held(ThreadRef target, Attempts& attempts,
                                FunctionRef<void(ThreadRecord&)> body) {
  registry::let_waiters_pass();
  const registry::Lock lock;
  if (target.alive()) forget_if_ended_while_still(ThreadRecord::of(*target.get()));
  if (!target.alive()) return StopResult::kGone;
  ThreadRecord& thread = ThreadRecord::of(*target.get());
  if (&thread == Thread::current()) {
    with_some_saved_context([&] { body(thread); });
    return StopResult::kDone;
  }
  Fairness fairness;
  fairness.before_holding(thread);
  fairness.repay();
  StopRequest request(1);
  request.ask(thread);
  const StopResult result = !attempts.await(request) ? StopResult::kStalled
                            : target.alive()         ? StopResult::kDone
                                                     : StopResult::kGone;
  if (result == StopResult::kDone) body(thread);
  let_go(request.held());
  return result;
}

// Runs `body` while `target` stands still.
StopResult with_thread_held(ThreadRef target, nanoseconds patience,
                            FunctionRef<void(ThreadRecord&)> body) {
  for (Attempts attempts(patience);; attempts.outlast_detention()) {
    const StopResult result = try_with_thread_held(target, attempts, body);
    if (!attempts.has_excused()) return result;
  }
}

// Returns how many threads may have to be waited for.
unsigned be_fair_to_others() {
  const Thread* self = Thread::current();
  unsigned others = 0;
  Fairness fairness;
  registry::awake().for_each([&](const ThreadRecord& thread) {
    others += &thread != self;
    fairness.before_holding(thread);
  });
  fairness.repay();
  return others;
}

}  // namespace

StoppedWorld::StoppedWorld(nanoseconds patience) {
  TextWriter failure(failure_);
  for (Attempts attempts(patience);; attempts.outlast_detention()) {
    registry::let_waiters_pass();
    registry::lock();
    if (os::controls_from_outside()) registry::attached().for_each(forget_if_ended_while_still);
    discovers_ = discovers_at_every_stop();
    if (discovers_) os::hold_new_threads();
    const unsigned others = be_fair_to_others();
    for (nanoseconds waited = 0ns;; waited += kDiscoveryRetryTime) {
      StopRequest request(others);
      const Outcome outcome = stop_others(request, attempts, discovers_);
      held_ = request.held();
      stopped_ = outcome == Outcome::kStopped;
      if (stopped_) return;
      let_go(request.held());
      if (outcome == Outcome::kStalled || waited >= patience) {
        if (!attempts.has_excused()) request.describe_stall(failure);
        break;
      }
      os::sleep_for(kDiscoveryRetryTime);  // The thread's creator may have been frozen half way.
    }
    if (discovers_) os::admit_new_threads();
    registry::unlock();
    if (!attempts.has_excused()) return;
  }
}

StoppedWorld::~StoppedWorld() {
  if (!stopped_) return;
  let_go(static_cast<ThreadRecord*>(held_));
  if (discovers_) os::admit_new_threads();
  registry::unlock();
}

void StoppedWorld::for_each_thread(FunctionRef<void(Thread&)> visit) const {
  SP_CHECK(stopped_, "the world is not stopped: ", failure());
  registry::attached().for_each(visit);
}

void StoppedWorld::inspect_threads(FunctionRef<void(const StoppedThread&)> visit) const {
  with_some_saved_context([&] {
    for_each_thread([&](Thread& thread) { visit(ThreadRecord::of(thread).as_stopped()); });
  });
}

void StoppedWorld::visit_roots(const RootVisitor& visitor) const {
  SP_CHECK(stopped_, "the world is not stopped: ", failure());
  with_some_saved_context([&] { visit_all_roots(visitor); });
}

const Context& StoppedThread::context() const { return ThreadRecord::of(thread_).still_context(); }

bool StoppedThread::set_context(const Context& context) const {
  if (!this->context().interrupted || os::report_stack(thread_.native_handle()).context_is_stale) {
    return false;
  }
  ThreadRecord& thread = ThreadRecord::of(thread_);
  Context& kept =
      thread.state() == ThreadState::kFrozen ? thread.frozen_context : *thread.parked_context;
  std::ranges::copy(context.registers, kept.registers);
  return true;
}

void StoppedThread::visit_roots(const RootVisitor& visitor) const {
  visit_thread_roots(ThreadRecord::of(thread_), visitor);
}

StopResult handshake(ThreadRef thread, FunctionRef<void(const StoppedThread&)> visit,
                     nanoseconds patience) {
  return with_thread_held(thread, patience, [&](ThreadRecord& held) { visit(held.as_stopped()); });
}

unsigned handshake_all(FunctionRef<void(const StoppedThread&)> visit, nanoseconds patience) {
  unsigned stalled = 0;
  registry::let_waiters_pass();
  list_threads([&](Thread& thread) {
    stalled += handshake(thread, visit, patience) == StopResult::kStalled;
  });
  return stalled;
}

StopResult suspend(ThreadRef thread, nanoseconds patience) {
  const auto count_one_more = [](ThreadRecord& held) {
    held.suspend_count.fetch_add(1, std::memory_order_relaxed);
    if (held.state() == ThreadState::kParked) wake_released_threads();  // To sleep in await_resume.
  };
  ThreadRecord* self = ThreadRecord::current();
  if (self == nullptr || thread.get() != self) {
    return with_thread_held(thread, patience, count_one_more);
  }
  // Nobody could resume a thread that holds the lock.
  if (registry::is_locked_here() || self->in_critical_region()) return StopResult::kRefused;
  run_active([&] {
    registry::lock();
    count_one_more(*self);
    unlock_and_await_resume(*self);
  });
  return StopResult::kDone;
}

StopResult resume(ThreadRef thread) {
  const registry::Lock lock;
  if (!thread.alive()) return StopResult::kGone;
  ThreadRecord& record = ThreadRecord::of(*thread.get());
  if (record.suspend_count.load(std::memory_order_relaxed) == 0) return StopResult::kRefused;
  if (record.suspend_count.fetch_sub(1, std::memory_order_relaxed) > 1) return StopResult::kDone;
  if (!record.held) {
    record.next_held = nullptr;
    let_go(&record);
  }
  wake_all(record.suspend_count);
  return StopResult::kDone;
}

void stop_on_alternate_stacks() {
  const registry::Lock lock;
  os::interrupt_on_alternate_stacks();
}

unsigned suspend_count(ThreadRef thread) {
  const registry::Lock lock;
  if (!thread.alive()) return 0;
  return ThreadRecord::of(*thread.get()).suspend_count.load(std::memory_order_relaxed);
}

}  // namespace stillpoint
