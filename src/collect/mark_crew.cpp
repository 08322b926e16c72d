#include "collect/mark_crew.hpp"

#include <stillpoint/system.hpp>

#include <algorithm>
#include <new>

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;

enum : std::uint32_t { kForAnyone = 1, kForLeader = 2 };

constexpr std::size_t kMinShared = 2;
constexpr std::size_t kMaxMoved = 2048;  // Fits in any marker's empty stack.
constexpr std::chrono::nanoseconds kSpinTime = 50us;
constexpr std::chrono::nanoseconds kLongestNap = 1ms;

// Moves up to `count` from the top of `from`. False if they were lost for lack of memory.
bool move_work(MappedVector<Work>& from, MappedVector<Work>& to, std::size_t count) {
  count = std::min(count, from.size());
  from.set_size(from.size() - count);
  if (!to.reserve(to.size() + count)) return false;
  std::copy_n(from.end(), count, to.end());
  to.set_size(to.size() + count);
  return true;
}

}  // namespace

bool MarkCrew::prepare() {
  if (markers_[0] == nullptr) markers_[0] = Marker::create(heap_, displacements_);
  return markers_[0] != nullptr;
}

// Returns how many of them have memory to work with.
unsigned MarkCrew::enlist_helpers(unsigned wanted) {
  leader().set_role(Role::kLeader);
  helpers_have_marks_ = true;
  for (unsigned i = 1; i <= wanted; ++i) {
    if (markers_[i] == nullptr) markers_[i] = Marker::create(heap_, displacements_);
    if (markers_[i] == nullptr) return i - 1;
    markers_[i]->set_role(wanted == 1 ? Role::kOnlyHelper : Role::kOneOfManyHelpers);
  }
  return wanted;
}

void MarkCrew::gather_marks(Scope scope) {
  if (!std::exchange(helpers_have_marks_, false)) return;
  heap_.adopt_helper_marks(scope);
  leader().set_role(Role::kAlone);
}

void MarkCrew::retire_helpers() {
  halt_background();
  team_.join();
}

// Called with the mutex held.
void MarkCrew::publish() {
  on_offer_.store(
      (pool_.empty() && rescans_.empty() ? 0U : kForAnyone) | (dynamic_.empty() ? 0U : kForLeader),
      std::memory_order_release);
  // Sequentially consistent: either this sees a sleeper, or that sees that nobody is busy.
  if (sleepers_.load(std::memory_order_seq_cst) != 0) {
    bell_.fetch_add(1, std::memory_order_relaxed);
    wake_all(bell_);
  }
}

void MarkCrew::add_rescan(AddressRange pages) {
  const ScopedLock lock(mutex_);
  if (!rescans_.empty() && rescans_.back().end == pages.begin) {
    rescans_.back().end = pages.end;
  } else if (!rescans_.push_back(pages)) {
    overflowed_ = true;
  }
  publish();
}

// Gives away the oldest work, which tends to lead to the most.
void MarkCrew::share(Marker& marker, std::size_t count) {
  MappedVector<Work>& stack = marker.stack();
  if (count < stack.size()) {
    std::swap_ranges(stack.begin(), stack.begin() + count, stack.end() - count);
  }
  const ScopedLock lock(mutex_);
  overflowed_ |= !move_work(stack, pool_, count);
  publish();
}

// Called with the mutex held.
bool MarkCrew::take_work(const Shift& shift) {
  Marker& marker = shift.marker;
  if (shift.scan_dynamic != nullptr && !dynamic_.empty()) {
    overflowed_ |= !move_work(dynamic_, marker.set_aside(), dynamic_.size());
  } else if (!pool_.empty()) {
    const std::size_t takers = std::max(1U, hungry_.load(std::memory_order_relaxed));
    move_work(pool_, marker.stack(), std::min(pool_.size() / takers + 1, kMaxMoved));
  } else if (!rescans_.empty()) {
    for (std::size_t room = Marker::kMaxRescanBytes; room != 0 && !rescans_.empty();) {
      AddressRange& pages = rescans_.back();
      const std::size_t bytes = std::min(room, pages.size());
      marker.rescan({pages.end - bytes, pages.end});
      pages.end -= bytes;
      room -= bytes;
      if (pages.empty()) rescans_.pop_back();
    }
  } else {
    return false;
  }
  return true;
}

bool MarkCrew::must_stop(const Shift& shift) {
  if (halted_.load(std::memory_order_relaxed)) return true;
  if (shift.deadline == kForever || monotonic_time() < shift.deadline) return false;
  if (world_stopped_) halted_.store(true, std::memory_order_relaxed);
  return true;
}

// True once the marker has work and counts as busy; false when its shift is over.
bool MarkCrew::await_work(const Shift& shift) {
  const std::uint32_t wanted = kForAnyone | (shift.scan_dynamic != nullptr ? kForLeader : 0U);
  hungry_.fetch_add(1, std::memory_order_relaxed);
  bool found = false;
  const std::chrono::nanoseconds sleep_from = monotonic_time() + kSpinTime;
  while (!must_stop(shift)) {
    const std::uint32_t bell = bell_.load(std::memory_order_relaxed);
    const std::uint32_t offers = on_offer_.load(std::memory_order_relaxed);
    const bool may_be_over = offers == 0 && busy_.load(std::memory_order_relaxed) == 0;
    if ((offers & wanted) != 0 || may_be_over) {
      const ScopedLock lock(mutex_);
      found = take_work(shift);
      if (found) {
        busy_.fetch_add(1, std::memory_order_relaxed);
        publish();
      }
      if (found || out_of_work()) break;
    } else if (const std::chrono::nanoseconds now = monotonic_time(); now < sleep_from) {
      for (int i = 0; i < 8; ++i) cpu_relax();
    } else {
      // A bell that is missed costs one nap.
      sleepers_.fetch_add(1, std::memory_order_seq_cst);
      if (busy_.load(std::memory_order_seq_cst) != 0) {
        wait_on_address(bell_, bell, std::clamp(shift.deadline - now, 0ns, kLongestNap));
      }
      sleepers_.fetch_sub(1, std::memory_order_relaxed);
    }
  }
  hungry_.fetch_sub(1, std::memory_order_relaxed);
  return found;
}

void MarkCrew::pass_on_dynamic(const Shift& shift) {
  MappedVector<Work>& set_aside = shift.marker.set_aside();
  if (shift.scan_dynamic != nullptr) {
    const Space& space = heap_.space();
    while (!set_aside.empty()) {
      const auto object = space.find_object(space.base() + set_aside.pop_back().offset());
      if (object) (*shift.scan_dynamic)(*object);
    }
  } else if (world_stopped_) {
    const ScopedLock lock(mutex_);
    overflowed_ |= !move_work(set_aside, dynamic_, set_aside.size());
    publish();
  } else {
    set_aside.clear();
  }
}

// False if it had to stop, in which case the work is back in the pool.
bool MarkCrew::drain(const Shift& shift) {
  Marker& marker = shift.marker;
  MappedVector<Work>& stack = marker.stack();
  do {
    marker.trace_some();
    if (!marker.set_aside().empty()) pass_on_dynamic(shift);
    if (!stack.empty() && must_stop(shift)) {
      share(marker, stack.size());
      return false;
    }
    if (stack.size() >= kMinShared &&
        (on_offer_.load(std::memory_order_relaxed) & kForAnyone) == 0 &&
        hungry_.load(std::memory_order_relaxed) != 0) {
      share(marker, std::min(stack.size() / 2, kMaxMoved));
    }
  } while (!stack.empty());
  return true;
}

// The marker counts as busy on entry.
void MarkCrew::work(const Shift& shift) {
  bool goes_on = true;
  do {
    goes_on = drain(shift);
    const ScopedLock lock(mutex_);
    overflowed_ |= shift.marker.take_overflow();
    busy_.fetch_sub(1, std::memory_order_seq_cst);
    if (out_of_work() || !goes_on) publish();
  } while (goes_on && await_work(shift));
}

void MarkCrew::help(unsigned index) {
  const Shift shift{*markers_[index]};
  if (!await_work(shift)) return;
  if (observer_ == nullptr) return work(shift);
  const std::chrono::nanoseconds start = monotonic_time();
  const std::size_t scanned_before = shift.marker.scanned_bytes();
  work(shift);
  observer_->on_shift({index, start, shift.marker.scanned_bytes() - scanned_before});
}

bool MarkCrew::trace(unsigned helpers, std::chrono::nanoseconds deadline,
                     DynamicScanner scan_dynamic) {
  const Shift shift{leader(), deadline, &scan_dynamic};
  world_stopped_ = true;
  halted_.store(false, std::memory_order_relaxed);
  busy_.store(1, std::memory_order_relaxed);
  if (helpers == 0) {
    work(shift);
  } else {
    team_.run(enlist_helpers(helpers), [&](unsigned index) {
      if (index != 0) return help(index);
      work(shift);
      const ScopedLock lock(mutex_);
      publish();
    });
  }

  return out_of_work();
}

void MarkCrew::trace_in_background(unsigned helpers) {
  halt_background();
  world_stopped_ = false;
  halted_.store(false, std::memory_order_relaxed);
  leader().set_aside().clear();
  share(leader(), leader().stack().size());
  {
    const ScopedLock lock(mutex_);
    dynamic_.clear();
    publish();
  }
  const auto task = [](void* crew, unsigned index) { static_cast<MarkCrew*>(crew)->help(index); };
  in_background_ = helpers != 0 && team_.post(enlist_helpers(helpers), task, this) != 0;
}

void MarkCrew::assist(std::chrono::nanoseconds deadline) {
  const Shift shift{leader(), deadline};
  if (await_work(shift)) work(shift);
}

void MarkCrew::halt_background() {
  if (!std::exchange(in_background_, false)) return;
  halted_.store(true, std::memory_order_relaxed);
  bell_.fetch_add(1, std::memory_order_seq_cst);
  if (sleepers_.load(std::memory_order_seq_cst) != 0) wake_all(bell_);
  team_.wait();
  halted_.store(false, std::memory_order_relaxed);
}

// Exact under the mutex, or once the helpers are halted. Otherwise a good guess.
bool MarkCrew::out_of_work() const {
  return on_offer_.load(std::memory_order_acquire) == 0 &&
         busy_.load(std::memory_order_acquire) == 0;
}

std::size_t MarkCrew::scanned_bytes() const {
  std::size_t total = 0;
  for (const Marker* marker : markers_) total += marker != nullptr ? marker->scanned_bytes() : 0;
  return total;
}

bool MarkCrew::take_overflow() {
  overflowed_ |= leader().take_overflow();
  return std::exchange(overflowed_, false);
}

void MarkCrew::discard_work() {
  halt_background();
  gather_marks(Scope::kAll);
  for (Marker* marker : markers_) {
    if (marker != nullptr) marker->reset();
  }
  pool_.clear();
  dynamic_.clear();
  rescans_.clear();
  pool_.shrink_to(2 * kMaxMoved);
  rescans_.shrink_to(kMaxMoved);
  overflowed_ = false;
  publish();
}

void MarkCrew::forget_helpers() {
  if (!std::exchange(in_background_, false)) return;
  // Their memory is left alone: any of it may have been moving.
  std::fill(markers_.begin() + 1, markers_.end(), nullptr);
  new (&pool_) MappedVector<Work>;
  mutex_.reset_after_fork();
  for (auto* count : {&busy_, &hungry_, &sleepers_}) count->store(0, std::memory_order_relaxed);
}

}  // namespace stillpoint::gc
