#include "threads/request.hpp"

#include <stillpoint/system.hpp>

#include <algorithm>
#include <optional>

#include "os/outside_control.hpp"
#include "os/spin.hpp"
#include "os/threads.hpp"
#include "threads/event_log.hpp"
#include "threads/parking.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using enum ThreadState;

constexpr nanoseconds kSpinTime = 50us;     // While each thread that was asked can have a CPU.
constexpr nanoseconds kHybridGrace = 20us;  // For a hybrid thread to reach a poll.
constexpr nanoseconds kFirstBackOff = 2us;
constexpr nanoseconds kLongestBackOff = 256us;
// A thread that is merely waiting for a CPU usually has one by then.
constexpr nanoseconds kOverdueAfter = 4ms;
constexpr nanoseconds kForceAfter = 16ms;
constexpr nanoseconds kLongestNap = 64ms;
// So that a thread that can never be stopped costs the full patience only once.
constexpr nanoseconds kPatienceWithKnownStraggler = 50ms;

void withdraw(ThreadRecord& thread) {
  if (thread.change_state(kRequested, kRunning)) arrivals().withdraw_one();
}

// Looks more than once, because a long system call runs briefly between its waits.
bool is_detained_or_answers(const ThreadRecord& thread) {
  for (int look = 0; look < 4; ++look) {
    if (thread.state() != kRequested || os::is_detained(thread.native_id())) return true;
    os::sleep_for(1ms);
  }
  return false;
}

}  // namespace

void StopRequest::hold(ThreadRecord& thread) {
  thread.held = true;
  thread.next_held = std::exchange(held_, &thread);
}

void StopRequest::ask(ThreadRecord& thread) {
  for (;;) {
    switch (thread.state()) {
      case kBlocking:
        if (!thread.change_state(kBlocking, kDormant)) continue;
        thread.missed_turns = 0;
        thread.alternate_in_use = {};
        return registry::AwakeList::remove(thread);
      case kDormant:
      case kDetached:
        return;
      case kReleased:
        if (!thread.change_state(kReleased, kParked)) continue;
        ++thread.missed_turns;
        return hold(thread);
      case kParked:
      case kFrozen:
        if (!thread.held) hold(thread);
        return;
      case kRequested:  // A signal handler has interrupted the caller's own request.
        straggler_ = &thread;
        return;
      case kRunning:
        if (!std::exchange(asked_any_, true)) {
          spins_ = others_ < os::cached_cpu_count();
          prepare_to_request(spins_);
        }
        // Before the change of state, which moves this cache line to the thread.
        const StopMode mode = thread.stop_mode();
        thread.last_refused_at.store(0, std::memory_order_relaxed);
        arrivals().expect_one();
        if (!thread.change_state(kRunning, kRequested)) {
          arrivals().withdraw_one();
          continue;
        }
        if (mode == StopMode::kPreemptive) interrupt(thread, os::Urgency::kFirst);
        asked_hybrid_ |= mode == StopMode::kHybrid;
        thread.missed_turns = 0;
        return hold(thread);
    }
  }
}

void StopRequest::interrupt(ThreadRecord& thread, os::Urgency urgency) {
  // A dump must not halt this thread while it has the dumping one frozen.
  std::optional<os::InterruptsHeld> held;
  if (os::may_freeze(thread.interrupts, urgency)) held.emplace();
  Context& context = thread.frozen_context;
  const auto result = os::interrupt(thread.native_id(), thread.interrupts, urgency, context);
  if (result == os::Interruption::kSent) return;
  if (result == os::Interruption::kFailed) return arrivals().request_retry();
  // It may have parked by itself just before it froze, or be about to.
  if (thread.state() == kRequested && refuses_to_stop(thread, context)) {
    arrivals().request_retry();
  } else if (thread.change_state(kRequested, kFrozen)) {
    arrivals().withdraw_one();
    thread.alternate_in_use = {};
    return log_event(EventKind::kSuspend, thread, context.ip());
  }
  os::thaw(thread.native_id(), thread.interrupts, context);
}

void StopRequest::nudge_stragglers(nanoseconds silence) {
  const os::Urgency urgency = silence >= kForceAfter     ? os::Urgency::kForce
                              : silence >= kOverdueAfter ? os::Urgency::kOverdue
                                                         : os::Urgency::kAgain;
  for (ThreadRecord** link = &held_; *link != nullptr;) {
    ThreadRecord& thread = **link;
    if (thread.state() == kRequested) {
      if (os::has_ended(thread.native_handle()) ||
          (urgency != os::Urgency::kAgain && !os::thread_exists(thread.native_id()))) {
        *link = thread.next_held;
        withdraw(thread);
        registry::forget(thread);
        continue;
      }
      if (thread.stop_mode() != StopMode::kCooperative) interrupt(thread, urgency);
    }
    link = &thread.next_held;
  }
}

bool StopRequest::await(nanoseconds patience, nanoseconds grace) {
  if (straggler_ != nullptr) return false;
  if (!asked_any_) return true;
  if (spins_) {
    spin_until([] { return arrivals().has_news(); }, asked_hybrid_ ? kHybridGrace : kSpinTime);
  }
  return arrivals().outstanding() == 0 || await_slowly(patience, grace);
}

bool StopRequest::await_slowly(nanoseconds patience, nanoseconds grace) {
  nanoseconds now = monotonic_time();
  nanoseconds last_arrival = now;
  nanoseconds next_nudge = now + (!asked_hybrid_ ? kOverdueAfter : spins_ ? 0ns : kHybridGrace);
  nanoseconds next_look = now;
  nanoseconds back_off = kFirstBackOff;
  for (std::uint32_t outstanding = arrivals().outstanding(); outstanding != 0;) {
    if (arrivals().take_retry_request()) {
      next_nudge = std::min(next_nudge, now + back_off);
      back_off = std::min(2 * back_off, kLongestBackOff);
    }
    const nanoseconds silence = now - last_arrival;
    const bool are_known = silence >= kPatienceWithKnownStraggler && only_known_stragglers_remain();
    const bool is_over = are_known || silence >= patience;
    if (!are_known && silence >= grace && (is_over || now >= next_look)) {
      if (excuse_stragglers()) return detained_ == 0;
      next_look = now + kDetainedAfter;
    }
    if (is_over) {
      give_up();
      return straggler_ == nullptr;
    }
    if (now >= next_nudge) {
      nudge_stragglers(silence);
      next_nudge = now + std::clamp(silence, kOverdueAfter, kLongestNap);
    }
    const nanoseconds nap = std::min(next_nudge - now, patience - silence);
    const auto has_news = [] { return arrivals().has_news(); };
    if (!(spins_ && spin_until(has_news, std::min(nap, kSpinTime)))) {
      if (!spins_ || nap > kSpinTime) arrivals().wait(nap);
    }
    now = monotonic_time();
    const std::uint32_t before = std::exchange(outstanding, arrivals().outstanding());
    if (outstanding != before) last_arrival = now;
  }
  return true;
}

bool StopRequest::only_known_stragglers_remain() const {
  for (const ThreadRecord* thread = held_; thread != nullptr; thread = thread->next_held) {
    if (thread->state() == kRequested && !thread->stalled_before.load(std::memory_order_relaxed)) {
      return false;
    }
  }
  return true;
}

// True if each has answered by now or is detained.
bool StopRequest::excuse_stragglers() {
  NativeId detained = 0;
  for (const ThreadRecord* thread = held_; thread != nullptr; thread = thread->next_held) {
    if (!is_detained_or_answers(*thread)) return false;
    if (thread->state() == kRequested) detained = thread->native_id();
  }
  detained_ = detained;
  return true;
}

// There may be no straggler after all: a thread parks first, and is counted afterwards.
void StopRequest::give_up() {
  for (ThreadRecord* thread = held_; thread != nullptr; thread = thread->next_held) {
    if (!thread->change_state(kRequested, kRunning)) continue;
    arrivals().withdraw_one();
    straggler_ = thread;
    thread->stalled_before.store(true, std::memory_order_relaxed);
    log_event(EventKind::kStall, *thread, thread->last_refused_at.load(std::memory_order_relaxed));
  }
}

void StopRequest::describe_stall(TextWriter& text) const {
  if (straggler_ == nullptr) {
    text << "a thread cannot be attached: it stays half created, or memory has run out";
    return;
  }
  const ThreadRecord& thread = *straggler_;
  text << "thread " << thread.id() << " (native id " << thread.native_id() << ", \""
       << thread.name().data() << "\") is still running: ";
  const Address refused_at = thread.last_refused_at.load(std::memory_order_relaxed);
  if (thread.state() == kRequested) {
    text << "the caller interrupted another stop of its own";
  } else if (refused_at != 0) {
    text << "it stays in a critical region, last seen at " << Hex{refused_at};
  } else if (thread.in_critical_region()) {
    text << "it stays in a critical region";
  } else if (thread.stop_mode() == StopMode::kCooperative) {
    text << "it is cooperative, and neither polls nor waits in a blocking region";
  } else {
    text << os::explain_silence(thread.native_id());
  }
}

void let_go(ThreadRecord* held) {
  bool released_any = false;
  while (held != nullptr) {
    ThreadRecord& thread = *std::exchange(held, held->next_held);
    thread.held = false;
    withdraw(thread);
    if (thread.suspend_count.load(std::memory_order_relaxed) != 0) continue;
    if (thread.change_state(kParked, kReleased)) {
      released_any = true;
    } else if (thread.change_state(kFrozen, kRunning)) {
      log_event(EventKind::kResume, thread, thread.frozen_context.ip());
      os::thaw(thread.native_id(), thread.interrupts, thread.frozen_context);
    }
  }
  if (released_any) wake_released_threads();
}

}  // namespace stillpoint
