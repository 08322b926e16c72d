#include "collect/biased_mutex.hpp"

#include <stillpoint/thread.hpp>

namespace stillpoint::gc {
namespace {

// The atomic instructions of this many turns cost several times what one withdrawal does.
constexpr std::uint32_t kStreakForFavour = 2048;

}  // namespace

void BiasedMutex::lock(Flag* own) {
  if (!mutex_.try_lock()) lock_blocking(mutex_);
  Flag* const favoured = favoured_.load(std::memory_order_relaxed);
  if (favoured != nullptr && favoured != own) {
    favoured_.store(nullptr, std::memory_order_relaxed);
    allows_bias_ = process_barrier();
    // Acquire: what the favoured thread did inside.
    while (favoured->load(std::memory_order_acquire) != 0) wait_on_address(*favoured, 1);
  }
  holder_ = nullptr;
  streak_ = streak_of_ == own ? streak_ + 1 : 0;
  streak_of_ = own;
  if (streak_ == kStreakForFavour && allows_bias_) favoured_.store(own, std::memory_order_relaxed);
}

void BiasedMutex::reset_after_fork() {
  if (Flag* favoured = favoured_.exchange(nullptr)) favoured->store(0);
  if (holder_ != nullptr) holder_->store(0);
  streak_ = 0;
  mutex_.reset_after_fork();
}

}  // namespace stillpoint::gc
