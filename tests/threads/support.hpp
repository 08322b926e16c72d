// Threads for tests to stop.
#pragma once

#include <gtest/gtest.h>
#include <stillpoint/threads.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "emulator.hpp"

namespace stillpoint::test {

using namespace std::chrono_literals;

// ThreadSanitizer runs signal handlers late, on a copy of the context, and only its own.
#ifdef STILLPOINT_TEST_TSAN
inline constexpr bool kUnderTsan = true;
#else
inline constexpr bool kUnderTsan = false;
#endif

#define NEEDS_REAL_SIGNALS() \
  if (::stillpoint::test::kUnderTsan) GTEST_SKIP() << "ThreadSanitizer defers signals"

// For stops that must succeed however loaded the machine is.
inline constexpr std::chrono::nanoseconds kPatient = 60s;

inline void nap() { std::this_thread::sleep_for(200us); }

// The test's time limit ends a wait that never does.
inline void eventually(const std::function<bool()>& condition) {
  while (!condition()) nap();
}

// Runs `check` in the child that `make_child` creates.
inline bool passes_in_child(pid_t (*make_child)(), const std::function<bool()>& check) {
  const pid_t child = make_child();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

// An attached thread. The constructor returns once `body` has called spin() or idle(), which
// return when the object is destroyed.
class Subject {
 public:
  explicit Subject(const std::function<void(Subject&)>& body = &Subject::spin,
                   StopMode mode = StopMode::kPreemptive)
      : thread_([this, body, mode] {
          Thread::attach()->set_stop_mode(mode);
          ref_ = *Thread::current();
          body(*this);
        }) {
    eventually([this] { return ready_.load(); });
  }
  ~Subject() { finish(); }

  void finish() {
    quit_ = true;
    if (thread_.joinable()) thread_.join();
  }

  bool step() {
    if (!ready_.load(std::memory_order_relaxed)) ready_ = true;
    steps_.fetch_add(1, std::memory_order_relaxed);
    return !quit_;
  }
  void spin() {
    while (step()) {
    }
  }
  void poll() {
    while (step()) Thread::current()->poll();
  }
  void idle() {
    while (step()) nap();
  }
  void block() {
    run_blocking([this] { idle(); });
  }

  ThreadRef ref() const { return ref_; }
  Thread& thread() const { return *ref_.get(); }
  long steps() const { return steps_.load(); }

  bool stands_still() const {
    const long before = steps();
    std::this_thread::sleep_for(3ms);
    return steps() == before;
  }
  void await_progress() const {
    eventually([this, before = steps()] { return steps() > before + 1; });
  }

 private:
  std::atomic<bool> ready_{false};
  std::atomic<bool> quit_{false};
  std::atomic<long> steps_{0};
  ThreadRef ref_;
  std::thread thread_;
};

}  // namespace stillpoint::test
