// Helper threads: a fork/join team, and a monitor for timed duties.
//
// They are guests in the process. They are not attached, block every signal, retire when idle,
// and are gone in any child process.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/cpu.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace stillpoint {

struct TeamOptions {
  std::size_t stack_bytes = std::size_t{1} << 20;
  // Before a worker sleeps.
  std::chrono::nanoseconds spin_time = std::chrono::microseconds(50);
  // The same after run_on_all, the one kind of job that a sleeping worker would hold up.
  std::chrono::nanoseconds eager_spin_time = std::chrono::milliseconds(200);
  // Before a sleeping worker retires.
  std::chrono::nanoseconds idle_time = std::chrono::seconds(1);
};

// One thread at a time directs a team, but any thread may call start() at any time. There is no
// destructor, so that a team can be a global; any other must be joined before it goes away.
class WorkerTeam {
 public:
  static constexpr unsigned kMaxWorkers = 1023;

  constexpr WorkerTeam() = default;
  constexpr explicit WorkerTeam(const TeamOptions& options) : options_(options) {}
  WorkerTeam(const WorkerTeam&) = delete;
  WorkerTeam& operator=(const WorkerTeam&) = delete;

  // Makes sure that up to `count` workers exist and stay until the next job, and returns how
  // many do. It is not for a stopped world. Under the loader's lock it creates none.
  STILLPOINT_API unsigned start(unsigned count, const char* name);

  // Fork/join, fit for a stopped world. The caller runs task(0), and up to `helpers` of the
  // workers that exist run task(1), task(2) and so on. A worker that wakes after the caller has
  // finished is not waited for, and does not run the task.
  STILLPOINT_API void run(unsigned helpers, FunctionRef<void(unsigned index)> task);
  // The same, but each of those workers does run it. Returns how many they were.
  STILLPOINT_API unsigned run_on_all(unsigned helpers, FunctionRef<void(unsigned index)> task);

  // Has up to `helpers` workers run the task while the caller goes on, and returns how many.
  STILLPOINT_API unsigned post(unsigned helpers, void (*task)(void*, unsigned index),
                               void* argument);
  // Waits for what post() began. Workers that have not begun by now never will.
  STILLPOINT_API void wait();

  // Ends the workers. On return the kernel no longer counts them.
  void join() { shut_down(std::chrono::nanoseconds::max()); }
  // The last resort: as join(), but abandons the workers that have not ended in time, and
  // returns how many. The team may be started again, and must outlive them.
  STILLPOINT_API unsigned shut_down(std::chrono::nanoseconds patience);

 private:
  friend class TeamWorker;

  unsigned open_job(unsigned helpers, void (*task)(void*, unsigned), void* argument,
                    bool needs_all = false);
  unsigned member_count() const;
  void recruit(unsigned count, const char* name);
  unsigned dismiss_workers(std::chrono::nanoseconds patience);
  void await_workers(unsigned count);
  unsigned close_job();
  void ring(unsigned count);
  void forget_parents_workers();

  // What a job's workers read and write shares one cache line, which then moves once each way.
  alignas(cpu::kCacheLineBytes) std::atomic<std::uint64_t> job_{0};
  void (*task_)(void*, unsigned) = nullptr;
  void* argument_ = nullptr;
  std::atomic<std::uint32_t> finished_{0};
  std::atomic<std::uint32_t> sleepers_{0};
  std::atomic<std::uint32_t> bell_{0};

  // Spinning workers read these, so no job may write to their line.
  alignas(cpu::kCacheLineBytes) std::atomic<std::uint32_t> era_{0};
  std::atomic<bool> crowded_{false};
  TeamOptions options_;

  alignas(cpu::kCacheLineBytes) std::atomic<std::uint32_t> members_{0};
  class TeamWorker* workers_ = nullptr;
  unsigned slots_used_ = 0;
  bool job_open_ = false;
  std::uint32_t last_serial_ = 0;
  Mutex roster_lock_;
  ForkDetector fork_detector_;
};

// Something to run later on the monitor thread, which exists only while a duty is pending.
class Duty {
 public:
  constexpr explicit Duty(void (*run)()) : run_(run) {}
  Duty(const Duty&) = delete;
  Duty& operator=(const Duty&) = delete;

  // Does nothing if the duty is pending; a running one may schedule itself. False if there can
  // be no monitor. It may create a thread, so it is not for a stopped world.
  STILLPOINT_API bool schedule(std::chrono::nanoseconds delay);
  // Does not wait for a run that has begun.
  STILLPOINT_API void cancel();

 private:
  friend class Monitor;

  void (*run_)();
  Duty* next_ = nullptr;
  std::chrono::nanoseconds due_{};
};

// Runs the pending duties now, and waits until the kernel no longer counts the monitor. Until
// then, schedule() fails.
STILLPOINT_API void join_monitor();

}  // namespace stillpoint
