// A thread's own side of a stop. All of it may run in a signal handler.

#include "threads/parking.hpp"

#include <stillpoint/stop.hpp>
#include <stillpoint/sync.hpp>

#include <cerrno>

#include "os/spin.hpp"
#include "threads/critical_code.hpp"
#include "threads/discovery.hpp"
#include "threads/event_log.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;

// Long enough for a handshake to end, and little beside the shortest collection.
constexpr auto kParkedSpinTime = 10us;

alignas(cpu::kCacheLineBytes) constinit Arrivals the_arrivals;

// Parked threads sleep on one word, so that one system call wakes them all. It counts releases
// in its upper bits; the lowest says that somebody sleeps.
alignas(cpu::kCacheLineBytes) constinit std::atomic<std::uint32_t> release_bell{0};
constexpr std::uint32_t kSomebodySleeps = 1;

alignas(cpu::kCacheLineBytes) constinit std::atomic<bool> parked_threads_spin{false};
constinit std::atomic<void (*)(Thread&, const Context&)> on_suspend{nullptr};
constinit std::atomic<void (*)(Thread&)> on_resume{nullptr};

void await_release(ThreadRecord& self) {
  const auto released = [&] { return self.state() == ThreadState::kReleased; };
  if (parked_threads_spin.load(std::memory_order_relaxed)) spin_until(released, kParkedSpinTime);
  while (!self.change_state(ThreadState::kReleased, ThreadState::kRunning)) {
    // Both sides modify the bell, so either the releaser sees the flag or this sees Released.
    const std::uint32_t bell = release_bell.fetch_or(kSomebodySleeps, std::memory_order_acq_rel);
    if (released()) continue;
    // A suspension may be long, so it sleeps apart, where the end of each stop does not wake it.
    if (self.suspend_count.load(std::memory_order_relaxed) != 0) {
      await_resume(self);
    } else {
      wait_on_address(release_bell, bell | kSomebodySleeps);
    }
  }
}

// With interrupts held, so that no handler of the program runs on a thread that counts as still.
void park(ThreadRecord& self, Context& context, AddressRange alternate_stack) {
  if (const auto callback = on_suspend.load(std::memory_order_acquire)) callback(self, context);
  self.parked_context = &context;
  self.note_own_stacks(alternate_stack);
  const Address ip = context.ip();
  if (self.change_state(ThreadState::kRequested, ThreadState::kParked)) {
    the_arrivals.arrive();
    log_event(EventKind::kSuspend, self, ip);
    await_release(self);
    log_event(EventKind::kResume, self, ip);
  }
  self.stalled_before.store(false, std::memory_order_relaxed);
  if (const auto callback = on_resume.load(std::memory_order_acquire)) callback(self);
}

void on_interrupt(Context& context, AddressRange alternate_stack) {
  ThreadRecord* self = ThreadRecord::current();
  if (self == nullptr) return answer_discovery();
  if (self->state() != ThreadState::kRequested) return;  // Late, or sent by somebody else.
  if (refuses_to_stop(*self, context)) return the_arrivals.request_retry();
  park(*self, context, alternate_stack);
}

os::InterruptState* interrupts_of_caller() {
  ThreadRecord* self = ThreadRecord::current();
  return self != nullptr ? &self->interrupts : nullptr;
}

}  // namespace

void Thread::stop_at_poll() {
  SP_SAVE_REGISTERS();  // So that a walk finds every register where a collector can update it.
  if (in_critical_region()) return;
  const int saved_errno = errno;
  {
    const os::InterruptsHeld held;
    Context here;
    here.capture();
    if (state() == ThreadState::kRequested) {
      park(ThreadRecord::of(*this), here, os::alternate_stack_in_use());
    }
  }
  errno = saved_errno;
}

void await_resume(ThreadRecord& self) {
  os::wait_serving_libc([&] {
    while (const std::uint32_t count = self.suspend_count.load(std::memory_order_relaxed)) {
      wait_on_address(self.suspend_count, count);
    }
  });
}

bool refuses_to_stop(ThreadRecord& thread, const Context& context) {
  if (!thread.in_critical_region() && !is_critical_code(thread, context.ip())) return false;
  thread.last_refused_at.store(context.ip(), std::memory_order_relaxed);
  log_event(EventKind::kRetry, thread, context.ip());
  return true;
}

Arrivals& arrivals() { return the_arrivals; }

bool Arrivals::has_news() const {
  const std::uint32_t word = word_.load(std::memory_order_relaxed);
  return (word & kCountMask) == 0 || (word & kRetryWanted) != 0;
}

void Arrivals::wait(std::chrono::nanoseconds timeout) {
  const std::uint32_t word = word_.fetch_or(kRequesterSleeps, std::memory_order_relaxed);
  if ((word & kCountMask) != 0 && (word & kRetryWanted) == 0) {
    wait_on_address(word_, word | kRequesterSleeps, timeout);
  }
  word_.fetch_and(~kRequesterSleeps, std::memory_order_relaxed);
}

bool Arrivals::take_retry_request() {
  return (word_.fetch_and(~kRetryWanted, std::memory_order_relaxed) & kRetryWanted) != 0;
}

void Arrivals::arrive() {
  const std::uint32_t word = word_.fetch_sub(1, std::memory_order_release);
  if ((word & ~kRetryWanted) == (kRequesterSleeps | 1)) wake_one(word_);
}

void Arrivals::request_retry() {
  const std::uint32_t word = word_.fetch_or(kRetryWanted, std::memory_order_relaxed);
  if ((word & kRequesterSleeps) != 0) wake_one(word_);
}

void prepare_to_request(bool spin) {
  os::install_interrupt_handler(on_interrupt, interrupts_of_caller);
  open_event_log();
  if (parked_threads_spin.load(std::memory_order_relaxed) != spin) {
    parked_threads_spin.store(spin, std::memory_order_relaxed);
  }
}

void wake_released_threads() {
  std::uint32_t bell = release_bell.load(std::memory_order_relaxed);
  while (!release_bell.compare_exchange_weak(bell, (bell | kSomebodySleeps) + 1,
                                             std::memory_order_acq_rel)) {
  }
  if ((bell & kSomebodySleeps) != 0) wake_all(release_bell);
}

void reset_rendezvous_after_fork() {
  the_arrivals.reset();
  reset_critical_code_after_fork();
}

void set_suspension_callbacks(const SuspensionCallbacks& callbacks) {
  on_suspend.store(callbacks.on_suspend, std::memory_order_release);
  on_resume.store(callbacks.on_resume, std::memory_order_release);
}

}  // namespace stillpoint
