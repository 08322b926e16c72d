// A mutex that costs no atomic instruction while one thread does all the locking.
//
// Weak reads, links and finalizers take the heap lock millions of times, and its two atomic
// instructions would cost more than the rest. So a thread that has taken it many times in a row is
// favoured: it only raises a flag of its own and checks that it is still favoured. Any other
// thread takes the real mutex, withdraws the favour, and makes up for the fence that the favoured
// thread leaves out with a barrier across the process. Then either it sees the flag, or the
// favoured thread sees the withdrawal.
#pragma once

#include <stillpoint/sync.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace stillpoint::gc {

class BiasedMutex {
 public:
  // One per thread, in memory that outlives it.
  using Flag = std::atomic<std::uint32_t>;

  // Until this is called, nobody is favoured.
  void allow_bias() { allows_bias_ = enable_process_barrier(); }

  // `own` is null for a thread without a flag.
  bool try_lock_as_favoured(Flag* own) {
    if (own == nullptr || favoured_.load(std::memory_order_relaxed) != own) [[unlikely]] {
      return false;
    }
    own->store(1, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (favoured_.load(std::memory_order_acquire) != own) [[unlikely]] {
      lower(own);
      return false;
    }
    holder_ = own;
    return true;
  }

  // False if the deadline came first.
  bool lock(Flag* own, std::chrono::nanoseconds deadline = kForever);

  void unlock() {
    if (holder_ != nullptr) [[likely]] {
      lower(holder_);
    } else {
      mutex_.unlock();
    }
  }

  void reset_after_fork();

 private:
  void lower(Flag* own) {
    own->store(0, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (favoured_.load(std::memory_order_relaxed) != own) [[unlikely]] {
      wake_all(*own);
    }
  }

  std::atomic<Flag*> favoured_ = nullptr;  // Changed only with the real mutex held.
  Flag* holder_ = nullptr;                 // Null when the holder has the real mutex.
  Flag* withdrawn_ = nullptr;              // No longer favoured, but perhaps still inside.
  Mutex mutex_;
  bool allows_bias_ = false;
  std::uint32_t streak_ = 0;
  Flag* streak_of_ = nullptr;
};

}  // namespace stillpoint::gc
