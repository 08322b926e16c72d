// What is the same on every system, given its waits and its facts.

#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include "cpu/word_filter.hpp"
#include "os/thread_memory.hpp"
#include "os/threads.hpp"

namespace stillpoint {

void Mutex::lock_contended() {
  // About as long as a sleep and a wake would cost. Sleepers mean that the wait is a long one.
  constexpr int kSpins = 100;
  for (int spin = 0; spin < kSpins; ++spin) {
    const std::uint32_t word = word_.load(std::memory_order_relaxed);
    if (word == kHeldWithSleepers) break;
    if (word == kFree && try_lock()) return;
    cpu_relax();
  }
  while (word_.exchange(kHeldWithSleepers, std::memory_order_acquire) != kFree) {
    wait_on_address(word_, kHeldWithSleepers);
  }
}

void ForkDetector::catch_up(FunctionRef<void()> reset) {
  const std::uint32_t generation = process_generation();
  const std::uint32_t previous = claimed_.exchange(generation);
  if (previous != generation) {
    if (previous != 0) reset();
    seen_.store(generation, std::memory_order_release);
  }
  while (seen_.load(std::memory_order_acquire) != generation) yield_cpu();
}

AddressRange os::copy_words(AddressRange readable, Address* to) {
  for (std::size_t i = 0; i < readable.size() / sizeof(Address); ++i) {
    to[i] = cpu::racy_word_at(readable.begin + i * sizeof(Address));
  }
  return AddressRange::of(to, readable.size());
}

unsigned os::cached_cpu_count() {
  static constinit std::atomic<unsigned> count{0};
  if (count.load(std::memory_order_relaxed) == 0) {
    count.store(usable_cpu_count(), std::memory_order_relaxed);
  }
  return count.load(std::memory_order_relaxed);
}

}  // namespace stillpoint
