// Where a requester and the threads that it stops meet.
#pragma once

#include <chrono>

#include "threads/record.hpp"

namespace stillpoint {

// The number of threads that have been asked to stop and have not yet done so.
class Arrivals {
 public:
  // For the requester.
  void expect_one() { word_.fetch_add(1, std::memory_order_relaxed); }
  void withdraw_one() { word_.fetch_sub(1, std::memory_order_relaxed); }
  std::uint32_t outstanding() const { return word_.load(std::memory_order_acquire) & kCountMask; }
  bool has_news() const;
  // Sleeps until all have arrived or one wants another try.
  void wait(std::chrono::nanoseconds timeout);
  bool take_retry_request();

  // For the threads.
  void arrive();
  void request_retry();

  void reset() { word_.store(0, std::memory_order_relaxed); }

 private:
  static constexpr std::uint32_t kRequesterSleeps = 1U << 31;
  static constexpr std::uint32_t kRetryWanted = 1U << 30;
  static constexpr std::uint32_t kCountMask = kRetryWanted - 1;

  std::atomic<std::uint32_t> word_{0};
};

Arrivals& arrivals();

// Readies the process for the first request to a running thread. With `spin`, the threads that
// park next spin briefly before they sleep.
void prepare_to_request(bool spin);
// Wakes the threads that have been made Released, or suspended since they parked.
void wake_released_threads();
void reset_rendezvous_after_fork();

// Sleeps while the caller, which counts as still, is suspended.
void await_resume(ThreadRecord& self);

// Whether a thread that was interrupted at `context` must be let go. Logs it if so.
bool refuses_to_stop(ThreadRecord& thread, const Context& context);

}  // namespace stillpoint
