// Locks and waits that need no set-up and no allocation. All of them preserve errno, and none is
// a cancellation point.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/cpu.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace stillpoint {

inline constexpr std::chrono::nanoseconds kForever = std::chrono::nanoseconds::max();

STILLPOINT_API void yield_cpu();

// Sleeps while `word` holds `expected`. It may return early for no reason.
STILLPOINT_API void wait_on_address(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                                    std::chrono::nanoseconds timeout = kForever);
STILLPOINT_API void wake_some(std::atomic<std::uint32_t>& word, unsigned count);
inline void wake_one(std::atomic<std::uint32_t>& word) { wake_some(word, 1); }
inline void wake_all(std::atomic<std::uint32_t>& word) { wake_some(word, INT32_MAX); }

// Acts as a full fence on every thread of the process, so that the frequent side of a protocol
// need only order the compiler. It may be used once enable_process_barrier has returned true,
// which it does only where that is cheap and safe: in a process of one thread, outside a sandbox.
STILLPOINT_API bool enable_process_barrier();
// False if it had to take a slow way, and will again.
STILLPOINT_API bool process_barrier();

// Puts off any cancellation of the calling thread while it lives, for calling foreign code under a
// lock. It nests.
class [[nodiscard]] CancellationHeld {
 public:
  STILLPOINT_API CancellationHeld();
  STILLPOINT_API ~CancellationHeld();
  CancellationHeld(const CancellationHeld&) = delete;
  CancellationHeld& operator=(const CancellationHeld&) = delete;

 private:
  int previous_ = 0;
};

// Spins briefly, then sleeps. Neither fair nor recursive.
class Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  void lock() {
    if (!try_lock()) lock_contended();
  }
  bool try_lock() {
    std::uint32_t expected = kFree;
    return word_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire,
                                         std::memory_order_relaxed);
  }
  void unlock() {
    if (word_.exchange(kFree, std::memory_order_release) == kHeldWithSleepers) wake_one(word_);
  }
  // Frees the lock in a child process, where its holder does not exist.
  void reset_after_fork() { word_.store(kFree, std::memory_order_relaxed); }

 private:
  enum : std::uint32_t { kFree, kHeld, kHeldWithSleepers };

  STILLPOINT_API void lock_contended();

  std::atomic<std::uint32_t> word_{kFree};
};

class [[nodiscard]] ScopedLock {
 public:
  explicit ScopedLock(Mutex& mutex) : mutex_(mutex) { mutex_.lock(); }
  ~ScopedLock() { mutex_.unlock(); }
  ScopedLock(const ScopedLock&) = delete;
  ScopedLock& operator=(const ScopedLock&) = delete;

 private:
  Mutex& mutex_;
};

}  // namespace stillpoint
