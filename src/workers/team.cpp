// The fork/join team
//
// A job is a number of seats. Workers take seats with a compare-and-swap, the caller closes the
// job by removing those that are left, and then waits only for the seats that were taken. So a
// worker that is slow to wake costs the caller nothing, and no job takes a lock.

#include <stillpoint/memory.hpp>
#include <stillpoint/workers.hpp>

#include <algorithm>
#include <new>
#include <span>

#include "base/check.hpp"
#include "os/spin.hpp"
#include "os/threads.hpp"
#include "threads/regions.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// job_: seats offered, seats taken, and a serial number so that no worker takes two. The serial
// number is odd if the caller waits for every seat.
constexpr unsigned kSeatBits = 16;
constexpr std::uint64_t kOneTaken = std::uint64_t{1} << kSeatBits;
constexpr std::uint64_t kOfferedMask = kOneTaken - 1;
constexpr unsigned seats_offered(std::uint64_t job) { return job & kOfferedMask; }
constexpr unsigned seats_taken(std::uint64_t job) { return (job >> kSeatBits) & kOfferedMask; }
constexpr std::uint64_t serial_of(std::uint64_t job) { return job >> (2 * kSeatBits); }

// members_: the number of workers, and two reasons why none may retire.
constexpr std::uint32_t kReserved = 1U << 30;  // By start(), for the next job.
constexpr std::uint32_t kInJob = 1U << 31;
constexpr std::uint32_t kMemberMask = kReserved - 1;
constexpr int kIdleTimesBeforeReservationLapses = 10;

// finished_: the number of seats that are done.
constexpr std::uint32_t kCallerSleeps = 1U << 31;

constexpr nanoseconds kWakeUpTime = 200us;  // For a CPU that has long been idle.
constexpr nanoseconds kDeathCheckInterval = 100ms;

// Between two threads, polling with a write is quicker: the cache line arrives ready for the
// answer, in one move instead of two. Among more, the pollers would take it from each other.
template <typename Word>
Word poll(std::atomic<Word>& word, bool by_writing) {
  return by_writing ? word.fetch_add(0) : word.load();
}

// Yields now and then, in case the thread that it waits for has been put on the same CPU.
bool spin_politely(auto&& done, nanoseconds limit) {
  constexpr nanoseconds kSlice = 10us;
  if (spin_until(done, std::min(limit, kSlice))) return true;
  for (const nanoseconds began = monotonic_time(); monotonic_time() - began < limit - kSlice;) {
    yield_cpu();
    if (spin_until(done, kSlice)) return true;
  }
  return false;
}

}  // namespace

class alignas(cpu::kCacheLineBytes) TeamWorker {
 public:
  enum State { kVacant, kIdle, kInTask, kRetired };

  static std::span<TeamWorker> all_of(const WorkerTeam& team) {
    return {team.workers_, team.slots_used_};
  }

  State state() const { return state_.load(std::memory_order_acquire); }

  bool start(WorkerTeam& team, const char* name) {
    thread_.join();
    team_ = &team;
    era_ = team.era_.load(std::memory_order_relaxed);
    state_.store(kIdle, std::memory_order_relaxed);
    const auto body = [](void* self) { static_cast<TeamWorker*>(self)->serve(); };
    if (thread_.start(body, this, name, team.options_.stack_bytes)) return true;
    state_.store(kVacant, std::memory_order_relaxed);
    return false;
  }

  bool is_abandoned() const { return abandoned_; }
  bool is_free() const { return !abandoned_ && (state() == kVacant || state() == kRetired); }

  // False if it had to be abandoned. Its slot is then never used again.
  bool reap(nanoseconds patience) {
    if (thread_.join(patience)) {
      if (!abandoned_) state_.store(kVacant, std::memory_order_relaxed);
      return true;
    }
    thread_.abandon();
    abandoned_ = true;
    return false;
  }

  // If the thread was killed, frees the slot and returns the state in which it died.
  State bury_if_dead() {
    State found = state();
    const bool dead = !abandoned_ && (found == kIdle || found == kInTask) && thread_.has_ended() &&
                      state_.compare_exchange_strong(found, kRetired);
    if (!dead) return kVacant;
    report("a worker thread ended ", found == kInTask ? "in the middle of a task" : "while idle");
    team_->members_.fetch_sub(1, std::memory_order_relaxed);
    return found;
  }

 private:
  bool dismissed() const { return team_->era_.load(std::memory_order_seq_cst) != era_; }

  bool has_seat(std::uint64_t job) const {
    return seats_taken(job) < seats_offered(job) && serial_of(job) != last_serial_;
  }

  bool has_news() const { return has_seat(poll(team_->job_, alone_)) || dismissed(); }

  void serve() {
    last_serial_ = ~std::uint64_t{0};
    while (!dismissed()) {
      std::uint64_t job = team_->job_.load(std::memory_order_relaxed);
      if (!has_seat(job)) {
        if (!await_news()) return state_.store(kRetired, std::memory_order_release);
      } else if (team_->job_.compare_exchange_weak(job, job + kOneTaken,
                                                   std::memory_order_acquire)) {
        last_serial_ = serial_of(job);
        alone_ = seats_offered(job) == 1;
        awaited_last_time_ = last_serial_ % 2 != 0;
        run_task(seats_taken(job) + 1);
      }
    }
  }

  // Kept short, so that the caller's polling seldom takes the job's cache line away in between.
  void run_task(unsigned index) {
    state_.store(kInTask, std::memory_order_relaxed);
    team_->task_(team_->argument_, index);
    state_.store(kIdle, std::memory_order_relaxed);
    if (dismissed()) return;  // The count may be another job's by now.
    if ((team_->finished_.fetch_add(1, std::memory_order_release) & kCallerSleeps) != 0) {
      wake_one(team_->finished_);
    }
  }

  // False if the worker has retired.
  bool await_news() {
    WorkerTeam& team = *team_;
    const bool eager = std::exchange(awaited_last_time_, false);
    if (!team.crowded_.load(std::memory_order_relaxed) &&
        spin_politely([this] { return has_news(); },
                      eager ? team.options_.eager_spin_time : team.options_.spin_time)) {
      return true;
    }
    for (int idle_times = 0;;) {
      const nanoseconds asleep_at = monotonic_time();
      const std::uint32_t bell = team.bell_.load(std::memory_order_acquire);
      // Sequentially consistent, as in ring(): either this sees the job or that sees the sleeper.
      team.sleepers_.fetch_add(1, std::memory_order_seq_cst);
      if (!has_news()) wait_on_address(team.bell_, bell, team.options_.idle_time);
      team.sleepers_.fetch_sub(1, std::memory_order_relaxed);
      // Even after a job that it came too late for: the next may be near.
      if (has_news() || monotonic_time() - asleep_at < team.options_.idle_time) return true;
      if (++idle_times >= kIdleTimesBeforeReservationLapses) team.members_.fetch_and(~kReserved);
      if (try_retire()) return false;
    }
  }

  bool try_retire() {
    std::uint32_t members = team_->members_.load(std::memory_order_relaxed);
    while (members != 0 && (members & ~kMemberMask) == 0 && !dismissed()) {
      if (team_->members_.compare_exchange_weak(members, members - 1)) return true;
    }
    return false;
  }

  std::atomic<State> state_{kVacant};
  bool abandoned_ = false;  // Guarded, like every change but the worker's own, by roster_lock_.
  WorkerTeam* team_ = nullptr;
  std::uint32_t era_ = 0;
  std::uint64_t last_serial_ = 0;
  bool awaited_last_time_ = false;
  bool alone_ = false;  // In its last job.
  os::HelperThread thread_;
};

namespace {

constexpr std::size_t kRosterBytes = WorkerTeam::kMaxWorkers * sizeof(TeamWorker);

void call_function_ref(void* task, unsigned index) {
  (*static_cast<FunctionRef<void(unsigned)>*>(task))(index);
}

}  // namespace

void WorkerTeam::forget_parents_workers() {
  fork_detector_.on_new_process([this] {
    for (auto* word : {&finished_, &sleepers_, &members_}) word->store(0);
    job_.store(0);
    slots_used_ = 0;
    job_open_ = false;
    roster_lock_.reset_after_fork();
  });
}

unsigned WorkerTeam::member_count() const {
  return members_.load(std::memory_order_relaxed) & kMemberMask;
}

unsigned WorkerTeam::start(unsigned count, const char* name) {
  forget_parents_workers();
  count = std::min(count, kMaxWorkers);
  members_.fetch_or(kReserved, std::memory_order_relaxed);
  if (member_count() < count) wait_stoppably([&] { recruit(count, name); });
  return std::min(member_count(), count);
}

void WorkerTeam::recruit(unsigned count, const char* name) {
  // Whoever holds the lock may be waiting for the loader, or be stopped.
  if (!os::may_create_threads() || !roster_lock_.try_lock()) return;
  if (workers_ == nullptr) workers_ = static_cast<TeamWorker*>(map_pages(kRosterBytes));
  crowded_.store(count >= os::cached_cpu_count(), std::memory_order_relaxed);
  for (unsigned slot = 0; workers_ != nullptr && slot < kMaxWorkers && member_count() < count;
       ++slot) {
    if (slot == slots_used_) {
      new (workers_ + slot) TeamWorker;
      ++slots_used_;
    }
    if (!workers_[slot].is_free()) continue;
    if (!workers_[slot].start(*this, name)) break;
    members_.fetch_add(1, std::memory_order_relaxed);
  }
  roster_lock_.unlock();
}

void WorkerTeam::ring(unsigned count) {
  if (sleepers_.load(std::memory_order_seq_cst) == 0) return;
  bell_.fetch_add(1, std::memory_order_release);
  wake_some(bell_, count);
}

unsigned WorkerTeam::open_job(unsigned helpers, void (*task)(void*, unsigned), void* argument,
                              bool needs_all) {
  wait();
  helpers = std::min(helpers, members_.fetch_or(kInJob, std::memory_order_relaxed) & kMemberMask);
  job_open_ = true;
  if (helpers == 0) return 0;
  task_ = task;
  argument_ = argument;
  finished_.store(0, std::memory_order_relaxed);
  last_serial_ += 2;
  job_.store(std::uint64_t{last_serial_ + needs_all} << (2 * kSeatBits) | helpers,
             std::memory_order_seq_cst);
  ring(helpers);
  return helpers;
}

// Takes away the seats that are left, and returns how many were taken.
unsigned WorkerTeam::close_job() {
  return seats_taken(job_.exchange(0, std::memory_order_relaxed));
}

void WorkerTeam::await_workers(unsigned count) {
  const auto done = [&] { return (poll(finished_, count == 1) & ~kCallerSleeps) >= count; };
  const bool crowded = crowded_.load(std::memory_order_relaxed);
  // A worker may still be waking, and to sleep now would add a second wake-up to the first.
  if (done() || (!crowded && spin_politely(done, std::max(options_.spin_time, kWakeUpTime))))
    return;
  for (nanoseconds checked_at = monotonic_time(); !done();) {
    const std::uint32_t word = finished_.fetch_or(kCallerSleeps, std::memory_order_relaxed);
    if (!done()) wait_on_address(finished_, word | kCallerSleeps, kDeathCheckInterval);
    if (monotonic_time() - checked_at < kDeathCheckInterval || !roster_lock_.try_lock()) continue;
    checked_at = monotonic_time();
    for (TeamWorker& worker : TeamWorker::all_of(*this)) {
      const TeamWorker::State died = worker.bury_if_dead();
      if (died == TeamWorker::kInTask) finished_.fetch_add(1, std::memory_order_relaxed);
      // Its seat may stay empty for ever.
      if (died == TeamWorker::kIdle && seats_offered(job_.load()) != 0) count = close_job();
    }
    roster_lock_.unlock();
  }
}

void WorkerTeam::wait() {
  forget_parents_workers();
  if (!std::exchange(job_open_, false)) return;
  await_workers(close_job());
  members_.fetch_and(kMemberMask, std::memory_order_relaxed);
}

void WorkerTeam::run(unsigned helpers, FunctionRef<void(unsigned)> task) {
  open_job(helpers, call_function_ref, &task);
  task(0);
  wait();
}

unsigned WorkerTeam::run_on_all(unsigned helpers, FunctionRef<void(unsigned)> task) {
  helpers = open_job(helpers, call_function_ref, &task, /*needs_all=*/true);
  task(0);
  await_workers(helpers);
  // Every seat was taken, so there is nothing to close.
  job_open_ = false;
  members_.fetch_and(kMemberMask, std::memory_order_relaxed);
  return helpers;
}

unsigned WorkerTeam::post(unsigned helpers, void (*task)(void*, unsigned), void* argument) {
  return open_job(helpers, task, argument);
}

unsigned WorkerTeam::shut_down(nanoseconds patience) {
  forget_parents_workers();
  unsigned abandoned = 0;
  wait_stoppably([&] { abandoned = dismiss_workers(patience); });
  return abandoned;
}

unsigned WorkerTeam::dismiss_workers(nanoseconds patience) {
  const ScopedLock lock(roster_lock_);
  close_job();
  job_open_ = false;
  era_.fetch_add(1, std::memory_order_seq_cst);
  ring(kMaxWorkers);

  const nanoseconds began = monotonic_time();
  unsigned abandoned = 0;
  bool roster_in_use = false;
  for (TeamWorker& worker : TeamWorker::all_of(*this)) {
    const nanoseconds left = std::max(patience - (monotonic_time() - began), 0ns);
    abandoned += !worker.reap(patience == kForever ? kForever : left);
    roster_in_use |= worker.is_abandoned();
  }
  members_.store(0, std::memory_order_relaxed);
  if (workers_ != nullptr && !roster_in_use) {
    slots_used_ = 0;
    unmap_pages(std::exchange(workers_, nullptr), kRosterBytes);
  }
  return abandoned;
}

}  // namespace stillpoint
