#include "collect/biased_mutex.hpp"

#include <stillpoint/system.hpp>
#include <stillpoint/thread.hpp>

namespace stillpoint::gc {
namespace {

// The atomic instructions of this many turns cost several times what one withdrawal does.
constexpr std::uint32_t kStreakForFavour = 2048;

}  // namespace

bool BiasedMutex::lock(Flag* own, std::chrono::nanoseconds deadline) {
  const auto is_late = [&] { return deadline != kForever && monotonic_time() > deadline; };
  while (!mutex_.try_lock()) {
    if (deadline == kForever) {
      lock_blocking(mutex_);
      break;
    }
    if (is_late()) return false;
    yield_cpu();
  }
  Flag* const favoured = favoured_.load(std::memory_order_relaxed);
  if (favoured != nullptr && favoured != own) {
    favoured_.store(nullptr, std::memory_order_relaxed);
    allows_bias_ = process_barrier();
    withdrawn_ = favoured;
  }
  // Acquire: what the favoured thread did inside.
  while (withdrawn_ != nullptr && withdrawn_->load(std::memory_order_acquire) != 0) {
    if (is_late()) {
      mutex_.unlock();
      return false;
    }
    wait_on_address(*withdrawn_, 1, deadline == kForever ? kForever : deadline - monotonic_time());
  }
  withdrawn_ = nullptr;
  holder_ = nullptr;
  streak_ = streak_of_ == own ? streak_ + 1 : 0;
  streak_of_ = own;
  if (streak_ == kStreakForFavour && allows_bias_) favoured_.store(own, std::memory_order_relaxed);
  return true;
}

void BiasedMutex::reset_after_fork() {
  if (Flag* favoured = favoured_.exchange(nullptr)) favoured->store(0);
  if (holder_ != nullptr) holder_->store(0);
  if (withdrawn_ != nullptr) withdrawn_->store(0);
  streak_ = 0;
  mutex_.reset_after_fork();
}

}  // namespace stillpoint::gc
