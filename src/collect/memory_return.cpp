// Giving free memory back to the system.
//
// Memory that is returned at once tends to be faulted in again a moment later. So a collection that
// leaves a surplus asks the monitor to look again after a while. If the program has gone idle, all
// free memory goes back; otherwise what no collection has planned to use in the meantime.
#include <algorithm>

#include "collect/collector.hpp"

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kReturnDelay = 1500ms;
constexpr std::size_t kWorthReturning = std::size_t{16} << 20;
constexpr std::size_t kIdleAllocation = std::size_t{1} << 20;
constexpr std::size_t kReturnedPerLock = std::size_t{32} << 20;

}  // namespace

// A program that asks for a collection is often about to go idle, so then any free memory counts.
bool Collector::has_memory_to_return(bool program_asked) {
  BlockPool& pool = heap_.pool();
  if (pool.resident_bytes() > ceiling_bytes_) pool.release_down_to(ceiling_bytes_);
  const std::size_t needed = program_asked ? pool.used_bytes() : plan_.capacity / 4 * 5;
  if (!settings_.returns_memory || pool.resident_bytes() < needed + kWorthReturning) return false;
  claimed_when_scheduled_ = heap_.claimed_bytes_ever();
  return true;
}

void Collector::schedule_memory_return() {
  // One marker means that the program wants no thread of ours at all.
  if (!forbids_helpers_ && memory_return_.schedule(kReturnDelay)) return;
  const HeapLock lock;
  heap_.pool().release_down_to(std::min(plan_.capacity, heap_.pool().used_bytes() / 4 * 5) +
                               kWorthReturning);
  report_heap_size();
}

// On the monitor, which may run no hook. It lets go of the lock often, to cause no long pause.
void Collector::return_surplus_memory() {
  BlockPool& pool = heap_.pool();
  bool look_again = false;
  for (bool more = true; more;) {
    monitor_wants_lock_.store(true, std::memory_order_seq_cst);
    mutex_.lock(nullptr);
    const bool idle = heap_.claimed_bytes_ever() - claimed_when_scheduled_ < kIdleAllocation;
    const std::size_t keep = std::max(idle ? 0 : recent_capacity_, pool.used_bytes());
    const std::size_t before = pool.resident_bytes();
    pool.release_down_to(std::max(keep, before - std::min(before, kReturnedPerLock)));
    more = pool.resident_bytes() < before && pool.resident_bytes() > keep;
    if (!more) {
      recent_capacity_ = plan_.capacity;
      claimed_when_scheduled_ = heap_.claimed_bytes_ever();
      look_again = !idle && pool.resident_bytes() > plan_.capacity + kWorthReturning &&
                   keep > plan_.capacity;
    }
    mutex_.unlock();
    monitor_wants_lock_.store(false, std::memory_order_seq_cst);
    if (more) yield_cpu();
  }
  if (look_again) memory_return_.schedule(kReturnDelay);
}

void Collector::return_free_memory() {
  const HeapLock lock;
  heap_.pool().release_down_to(0);
  store_relaxed(promised_bytes_, 0);
  replan();
  report_heap_size();
}

}  // namespace stillpoint::gc
