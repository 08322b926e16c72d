// The slow path of allocation: claiming memory, and deciding when to collect instead.
#include <stillpoint/system.hpp>

#include <algorithm>

#include "base/stack_hygiene.hpp"
#include "collect/collector.hpp"
#include "heap/fresh_pages.hpp"
#include "os/clearing.hpp"

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kManyFinalizers = 64;

// How long a thread marks for each block that it allocates while the markers are behind.
constexpr std::chrono::nanoseconds kAssistSlice = 150us;

void clear_stale(const LargeBlock& block, std::size_t from = 0) {
  const Address fresh = block.memory.begin + std::max(from, block.stale_bytes);
  os::clear({block.memory.begin + from, fresh});
  // A program may well leave most of a huge array alone.
  if (block.memory.size() < kHugePageBytes) touch_pages({fresh, block.memory.end});
}

}  // namespace

// A large object that is freed gives its share back.
std::size_t Collector::allocated_since_collection() const {
  const auto net =
      static_cast<std::ptrdiff_t>(heap_.claimed_bytes_ever() + overhead_bytes_ -
                                  heap_.large_bytes_ever_freed() - allocation_baseline_);
  return static_cast<std::size_t>(std::max<std::ptrdiff_t>(net, 0));
}

// How much is allocated before a stop that was refused is tried again.
std::size_t Collector::back_off_bytes() const {
  if (refused_stops_ == 0) return 0;
  return std::min(plan_.capacity, SIZE_MAX / refused_stops_) * refused_stops_;
}

// The marking should end before the runway does. Catching up on written pages has no known size,
// so from its second round the program always helps, which also slows its writing.
void Collector::pace_marking(std::size_t bytes) {
  const std::size_t allocated = allocated_since_collection() + bytes;
  const double elapsed =
      static_cast<double>(allocated - std::min(allocated, cycle_.allocated_at_start)) /
      static_cast<double>(plan_.runway);
  const double done = static_cast<double>(crew_.scanned_bytes() - cycle_.scanned_at_start) /
                      static_cast<double>(cycle_.expected_work + 1);
  const bool behind = elapsed > 0.1 + 0.8 * std::min(done, 1.0);
  if (!behind && cycle_.rounds < 2 && crew_.has_background()) return;
  cycle_.assisted |= behind;
  const std::chrono::nanoseconds start = monotonic_time();
  const auto slices = static_cast<std::int64_t>(std::min<std::size_t>(blocks_for(bytes), 1 << 20));
  crew_.assist(start + kAssistSlice * slices);
  count_pause(monotonic_time() - start);
}

Collector::Step Collector::step_due(std::size_t bytes) {
  if (!may_collect_unasked()) {
    // Nothing will end the marking, and until it ends no freed span is reused.
    if (heap_.has_held_spans() && !is_nested()) abandon_cycle();
    return Step::kNone;
  }
  if (cycle_.active) {
    if (crew_.out_of_work()) return Step::kPlanned;
    pace_marking(bytes);
    return Step::kNone;
  }
  const bool many_finalizers = finalizers_.registered().recent_count() >= kManyFinalizers;
  const std::size_t limit =
      std::min(plan_.max_allocation, many_finalizers ? plan_.max_finalizable_allocation : SIZE_MAX);
  return allocated_since_collection() >= std::max(limit, back_off_bytes()) ? Step::kPlanned
                                                                           : Step::kNone;
}

// Runs `claim` under the lock until it succeeds, with ever stronger measures in between: the
// planned collection, one of the whole heap, growing, and at last collecting everything and giving
// back every free page. Returns true with the lock still held.
bool Collector::make_room(std::size_t bytes, FunctionRef<bool(std::size_t)> claim) {
  if (observer_ != nullptr) observer_->before_claim();
  Step last = Step::kNone;
  std::size_t last_resorts = 0;
  for (;;) {
    const bool finalized = finalizers_.has_ready();
    if (finalized) client_->offer_finalizers();
    lock();
    refresh_settings();
    Step step = last == Step::kNone ? step_due(bytes) : Step::kNone;
    if (step == Step::kNone) {
      const bool could_collect =
          may_collect_unasked() && !cycle_.active &&
          (last == Step::kNone ? allocated_since_collection() + std::min(bytes, plan_.capacity) >=
                                     std::max(plan_.min_allocation, back_off_bytes())
                               : last == Step::kPlanned && cycle_.scope == Scope::kYoung);
      if (last_resorts > 0) heap_.pool().release_down_to(0);
      if (claim(std::min(settings_.max_heap_bytes, could_collect ? plan_.capacity : SIZE_MAX))) {
        report_heap_size();
        return true;
      }
      if (could_collect) {
        step = last == Step::kNone ? Step::kPlanned : Step::kWholeHeap;
      } else if (last_resorts++ <= settings_.retries + (finalized ? 1 : 0)) {
        step = Step::kComplete;  // What finalizers have just let go takes one collection more.
      } else {
        unlock();
        return false;
      }
    }
    unlock_and_run(step, step == Step::kComplete ? nullptr : settings_.abort_test);
    last = step;
  }
}

void Collector::report_heap_size() {
  if (heap_bytes() == reported_heap_bytes_) return;
  const CancellationHeld no_cancellation;
  reported_heap_bytes_ = heap_bytes();
  client_->on_heap_resize();
}

SP_NOINLINE bool Collector::refill(ThreadCache& cache, KindId kind, std::size_t size_class) {
  const SizeClass& size = kSizeClasses[size_class];
  const Cursor& cursor = cache.cursor(kind, size_class);
  const std::size_t wanted = cache.next_claim(kind, size_class);
  Claim claim;
  claim.count = 0;
  const bool found = make_room(size.blocks * kBlockBytes, [&](std::size_t resident_limit) {
    // A finalizer may have allocated.
    if (cursor.next != cursor.end || cursor.list != 0) return true;
    if (caches_.take_offer(cache, kind, size_class)) return true;
    const std::size_t max_slots =
        options_.stress_bytes != 0 ? options_.stress_bytes / size.bytes + 1 : wanted;
    if (!heap_.claim_slots(kind, size_class, max_slots, resident_limit, claim)) return false;
    tracker_.before_reuse(claim.span, needs_tracking());
    return true;
  });
  if (!found) return false;
  // Until they are in the cursor, a collection would take the claimed slots for garbage.
  cache.thread().enter_critical();
  unlock();
  if (claim.count != 0) cache.fill(kind, size_class, claim, heap_.kinds()[kind].cleared);
  return true;
}

void* Collector::allocate_large(std::size_t bytes, KindId kind, std::size_t overwritten) {
  std::optional<LargeBlock> block;
  if (!make_room(bytes,
                 [&](std::size_t resident_limit) {
                   block = heap_.claim_large(kind, bytes, resident_limit);
                   return block.has_value();
                 }) ||
      !block) {
    return nullptr;
  }
  tracker_.before_reuse(heap_.space().range_of_span(heap_.space().block_at(block->memory.begin)),
                        needs_tracking());
  // Stale contents only make a conservative scan keep too much, but would mislead any other.
  const Kind& traits = heap_.kinds()[kind];
  const bool must_clear_first = traits.layout == Layout::kDynamic;
  if (must_clear_first) clear_stale(*block);
  unlock();
  if (traits.cleared && !must_clear_first) clear_stale(*block, overwritten);
  return pointer_to(block->memory.begin);
}

void* Collector::allocate(ThreadCache& cache, std::size_t bytes, KindId kind) {
  if (bytes > kMaxSmallBytes) return allocate_large(bytes, kind);
  const std::size_t size_class = class_for(bytes);
  if (void* object = cache.take(kind, size_class)) return object;
  if (!refill(cache, kind, size_class)) return nullptr;
  void* object = cache.take(kind, size_class);
  cache.thread().leave_critical();
  return object;
}

// All in a critical region: nothing traces a list of pointer-free objects until it is stored.
bool Collector::allocate_list(ThreadCache& cache, std::size_t bytes, KindId kind, void** list) {
  const std::size_t size_class = class_for(bytes);
  cache.thread().enter_critical();
  Address first = cache.take_list(kind, size_class);
  if (first == 0) {
    cache.thread().leave_critical();
    clear_stack_below<kSlowPathStackBytes>();
    if (!refill(cache, kind, size_class)) return false;
    first = cache.take_list(kind, size_class);
  }
  *list = pointer_to(first);
  cache.thread().leave_critical();
  return true;
}

void Collector::free(ThreadCache& cache, const Object& object) {
  if (object.bytes > kMaxSmallBytes) {
    const HeapLock lock;
    if (options_.verifies) verifier_.note_freed(object.range());
    heap_.free_large(object);
    return;
  }
  free_to(cache, cache.cursor(object.kind, class_for(object.bytes)), object);
}

void Collector::free_to(ThreadCache& cache, Cursor& cursor, const Object& object) {
  const std::size_t size_class = class_for(object.bytes);
  const CriticalRegion region(cache.thread());
  cache.activate(object.kind, size_class);
  const Kind& kind = heap_.kinds()[object.kind];
  if (cursor.list_length >= cursor.list_limit) {
    caches_.offer_list(cursor, object.kind, kind.layout, size_class);
  }
  cache.try_put(cursor, object.start, object.bytes, kind.cleared);
}

bool Collector::extend(const Object& object, std::size_t bytes) {
  const HeapLock lock;
  refresh_settings();
  // Growing in place is always cheaper than moving, but must not put off a collection for ever.
  const bool overdue =
      may_collect_unasked() && allocated_since_collection() > object.bytes + plan_.min_allocation;
  const std::optional<LargeBlock> added = heap_.extend_large(
      object, bytes, std::min(settings_.max_heap_bytes, overdue ? plan_.capacity : SIZE_MAX));
  if (!added) return false;
  if (heap_.kinds()[object.kind].cleared) clear_stale(*added);
  report_heap_size();
  return true;
}

}  // namespace stillpoint::gc
