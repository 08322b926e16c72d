// Starting up, the lock, child processes, and what the policy is told.
#include "collect/collector.hpp"

#include <stillpoint/system.hpp>

#include <algorithm>

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;

// Reading a cgroup's limit takes several files, so a small heap does not ask, nor a steady one
// often.
constexpr std::size_t kUnwatchedCapacity = std::size_t{12} << 20;
constexpr std::chrono::nanoseconds kCeilingLifetime = 100ms;

// Until the first collection, nothing is known about false pointers.
constexpr std::size_t kNarrowFirstBytes = std::size_t{256} << 10;

constexpr std::chrono::nanoseconds kLockPatience = 2ms;

}  // namespace

constinit Collector collector;
SP_THREAD_LOCAL ThreadLocal<unsigned> Collector::lock_depth;

void Collector::start(Client& client, const Options& options) {
  client_ = &client;
  options_ = options;
  forbids_helpers_ = options.markers == 1;
  process_ = process_generation();
  last_collection_ = monotonic_time();
  mutex_.allow_bias();
  heap_.space().place(options.access);
  tracker_.configure(options.tracking);
  set_runtime_hooks({
      .on_detach =
          [](Thread&) {
            if (ThreadCache::current() == nullptr) return;
            const HeapLock lock;
            collector.caches_.release_current();
          },
      .before_fork =
          [] {
            collector.lock();
            collector.notice_new_process();
            collector.crew_.halt_background();
          },
      .after_fork_in_parent = [] { collector.unlock(); },
      .after_fork_in_child =
          [] {
            collector.notice_new_process();
            collector.mutex_.reset_after_fork();
            --*lock_depth;
          },
      .on_lost = [](Thread& thread) { collector.caches_.orphan(thread); },
  });
  refresh_settings();
  replan();
}

void Collector::lock_unfavoured() {
  // A raw clone runs no fork handler, and may have caught the monitor with the lock.
  if (monitor_wants_lock_.load(std::memory_order_relaxed) &&
      load_relaxed(process_) != process_generation() && monitor_wants_lock_.exchange(false)) {
    mutex_.reset_after_fork();
  }
  mutex_.lock(own_lock_flag());
}

// A program may call the loader while it holds the heap lock, against the order. So this never
// waits long for the heap with the modules pinned. It takes the real mutex even when favoured, or
// `body` might suspend a thread that holds that one while it waits for the favour to end.
void Collector::with_both_locks(FunctionRef<void(const PinnedModules&)> body) {
  for (bool ran = false;;) {
    with_pinned_modules([&](const PinnedModules& modules) {
      ran = *lock_depth != 0 || mutex_.lock(own_lock_flag(), monotonic_time() + kLockPatience);
      if (!ran) return;
      ++*lock_depth;
      body(modules);
      unlock();
    });
    if (ran) return;
    lock();
    unlock();
  }
}

// Marking that was under way belongs to the parent: its helpers and its record of writes are gone.
void Collector::notice_new_process() {
  if (process_ == process_generation()) [[likely]] {
    return;
  }
  store_relaxed(process_, process_generation());
  monitor_wants_lock_.store(false, std::memory_order_relaxed);
  lasting_helpers_ = false;
  crew_.forget_helpers();
  if (cycle_.active) abandon_cycle();
}

ThreadCache* Collector::create_cache() {
  Thread* self = Thread::attach();
  if (self == nullptr) return nullptr;
  const HeapLock lock;
  refresh_settings();
  return caches_.acquire_for_current(*self);
}

void Collector::refresh_settings() {
  notice_new_process();
  const Settings before = std::exchange(settings_, client_->settings());
  if (settings_.interior_pointers != displacements_.allows_all()) {
    marks_are_stale_ = true;
    displacements_.allow_all(settings_.interior_pointers);
  }
  // One byte more, so that a pointer just past the end is still inside.
  caches_.set_padding(settings_.interior_pointers ? 1 : 0);
  if (before.divisor != settings_.divisor || before.frugal != settings_.frugal ||
      before.min_allowance != settings_.min_allowance ||
      before.pause_target != settings_.pause_target) {
    replan();
  }
}

// Every stop runs the mark procedures of marked objects, dead or not, and this one may follow
// memory that its finalizer is about to free.
std::optional<ReadyFinalizer> Collector::take_ready_finalizer() {
  const std::optional<ReadyFinalizer> ready = finalizers_.take_ready();
  if (ready) {
    const KindId kind = heap_.space().descriptor_at(ready->object).kind;
    marks_are_stale_ |= heap_.kinds()[kind].layout == Layout::kDynamic;
  }
  return ready;
}

void Collector::allow_displacement(std::size_t offset) {
  if (!displacements_.allows(offset)) marks_are_stale_ = true;
  displacements_.allow(offset);
}

void Collector::set_mark(const Object& object, bool marked) {
  if (!heap_.kinds()[object.kind].collectable) return;
  BitWord& word = heap_.space().unreached()[object.bit / kWordBits];
  store_relaxed(word, marked ? word & ~bit_in_word(object.bit) : word | bit_in_word(object.bit));
  marks_are_stale_ = true;
}

unsigned Collector::helper_count() {
  if (options_.markers == 0) options_.markers = usable_cpu_count();
  return std::min(options_.markers - 1, MarkCrew::kMaxHelpers);
}

unsigned Collector::allow_lasting_helpers() {
  const HeapLock lock;
  notice_new_process();
  lasting_helpers_ = true;
  return helper_count();
}

void Collector::retire_helpers() {
  join_monitor();
  const HeapLock lock;
  notice_new_process();
  crew_.retire_helpers();
}

Limits Collector::limits() {
  // Dynamic objects are scanned in every stop, so with many of them more stops only cost more.
  const bool mostly_static = options_.mode != Mode::kAutomatic ||
                             heap_.occupied_bytes(Layout::kDynamic) <= heap_.traced_bytes() / 8;
  return {.mode = options_.mode,
          .can_track = tracker_.may_work() && mostly_static,
          .frugal = settings_.frugal,
          .divisor = settings_.divisor,
          .min_allowance = settings_.min_allowance,
          .promised = promised_bytes_,
          .resident = heap_.pool().resident_bytes(),
          .ceiling = std::min(ceiling_bytes_, settings_.max_heap_bytes),
          .pause_target = settings_.pause_target};
}

void Collector::replan() {
  plan_ = policy_.plan(limits());
  const bool grows = plan_.capacity > heap_.pool().resident_bytes() || ceiling_bytes_ != SIZE_MAX;
  if (plan_.capacity > kUnwatchedCapacity && grows &&
      (plan_.capacity > capacity_at_ceiling_check_ / 4 * 5 ||
       monotonic_time() > last_ceiling_check_ + kCeilingLifetime)) {
    capacity_at_ceiling_check_ = plan_.capacity;
    last_ceiling_check_ = monotonic_time();
    ceiling_bytes_ = SIZE_MAX;
    if (const std::optional<MemoryLimit> memory = memory_limit()) {
      // The margin is for the tables, a huge page, and whatever else grows meanwhile.
      const std::size_t others =
          memory->used - std::min(memory->used, heap_.pool().resident_bytes());
      const std::size_t reserved = others + memory->limit / 12 + 2 * kHugePageBytes;
      ceiling_bytes_ = memory->limit - std::min(memory->limit, reserved);
    }
    plan_ = policy_.plan(limits());
  }
  if (kNarrowAddresses && steps_run_ == 0 && promised_bytes_ == 0) {
    plan_.max_allocation = kNarrowFirstBytes;
  }
  if (options_.stress_bytes != 0) plan_.max_allocation = options_.stress_bytes;
  recent_capacity_ = std::max(recent_capacity_, plan_.capacity);
}

bool Collector::promise(std::size_t bytes) {
  const HeapLock lock;
  refresh_settings();
  const std::size_t size = heap_bytes();
  if (bytes > settings_.max_heap_bytes - std::min(size, settings_.max_heap_bytes) ||
      !heap_.pool().map_at_least(size + bytes)) {
    return false;
  }
  store_relaxed(promised_bytes_, blocks_for(size + bytes) * kBlockBytes);
  replan();
  report_heap_size();
  return true;
}

std::size_t Collector::heap_bytes() const {
  return std::max(heap_.pool().resident_bytes(), load_relaxed(promised_bytes_));
}

std::size_t Collector::bytes_ever_allocated() const {
  return heap_.claimed_bytes_ever() + caches_.bytes_beyond_claims(heap_.kinds().size());
}

std::size_t Collector::bytes_ever_freed() const {
  return heap_.large_bytes_ever_freed() + caches_.bytes_ever_freed();
}

}  // namespace stillpoint::gc
