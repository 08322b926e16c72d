// Threads for tests to stop.
#pragma once

#include <gtest/gtest.h>
#include <stillpoint/threads.hpp>

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "emulator.hpp"
#include "platform.hpp"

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

inline void nap() { sleep_at_least(200us); }

// The test's time limit ends a wait that never does.
inline void eventually(const std::function<bool()>& condition) {
  while (!condition()) nap();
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
    sleep_at_least(3ms);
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

inline int attached_count() {
  int count = 0;
  list_threads([&](Thread&) { ++count; });
  return count;
}

inline void expect_stops(const Subject& subject, ThreadState state = ThreadState::kParked) {
  for (int round = 0; round < 3; ++round) {
    {
      const StoppedWorld world(kPatient);
      ASSERT_TRUE(world) << world.failure();
      const ThreadState found = subject.thread().state();
      EXPECT_TRUE(found == state || (kOnWindows && found == ThreadState::kFrozen))
          << name_of(found);
      EXPECT_TRUE(subject.stands_still());
    }
    subject.await_progress();
  }
}

}  // namespace stillpoint::test
