#include "heap/thread_cache.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>
#include <utility>

#include "heap/fresh_pages.hpp"
#include "os/clearing.hpp"

namespace stillpoint::gc {
namespace {

// How much of a run goes into one list for the client, which may well drop most of it.
constexpr std::size_t kClientListBytes = 4096;

constexpr std::size_t kPrefetchBytes = 2048;
constexpr std::size_t kFirstClaimBytes = 256;

Address& link_of(Address slot) { return *pointer_to<Address>(slot); }
Address& next_offer_of(Address list) { return pointer_to<Address>(list)[1]; }

// More than a claim, so that freeing what was just allocated never fills the list.
std::uint32_t list_limit_for(std::size_t size_class) {
  return 2U * kSizeClasses[size_class].slots + 2;
}

// Links the claimed slots in address order. `clear` takes a slot's address.
Address thread_slots(const Claim& claim, const SizeClass& size, auto clear) {
  Address first = 0;
  Address* link = &first;
  const std::size_t bytes = size.bytes;
  for (std::size_t i = 0; i < words_for_bits(size.slots); ++i) {
    const Address base = claim.span.begin + i * kWordBits * bytes;
    for (BitWord bits = claim.slots[i]; bits != 0; bits &= bits - 1) {
      const Address slot = base + std::countr_zero(bits) * bytes;
      SP_PREFETCH_FOR_WRITE(pointer_to(slot + kPrefetchBytes));
      clear(slot);
      *link = slot;
      link = &link_of(slot);
    }
  }
  *link = 0;
  return first;
}

// Calls visit(first slot, count) for stretches of a list's slots that lie side by side.
void for_each_stretch(const Space& space, Address list, std::size_t limit, auto visit) {
  while (list != 0) {
    const std::optional<Object> first = space.find_object(list);
    SP_CHECK(first && first->start == list && limit > 0,
             "the program has freed an object twice, or written to a freed one, near ", Hex{list});
    const Address span_end = space.range_of_span(first->bit / kMaxSlotsPerSpan).end;
    std::size_t count = 0;
    do {
      ++count;
      list = link_of(list);
    } while (list == first->start + count * first->bytes && list < span_end && count < limit);
    limit -= count;
    visit(*first, count);
  }
}

void for_each_stretch(const Space& space, const Cursor& cursor, auto visit) {
  // A fork may have caught the cursor's thread in a fill, where `end` is briefly zero.
  const auto first = cursor.next < cursor.end ? space.find_slot(cursor.next) : std::nullopt;
  if (first) {
    visit(*first, (cursor.end - cursor.next) / first->bytes);
  }
  for_each_stretch(space, cursor.list, cursor.list_limit, visit);
}

// A dynamic object may be scanned through its first word, so a list of those that is left to die
// keeps no link to a slot that could be reused first.
void unlink(Address list) {
  while (list != 0) list = std::exchange(link_of(list), 0);
}

// Whoever looks in between finds no run at all.
void set_run(Cursor& cursor, AddressRange run) {
  store_relaxed(cursor.end, 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  store_relaxed(cursor.next, run.begin);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  store_relaxed(cursor.end, run.end);
}

// These two move all but the first `kept` bytes or slots to an empty place. They take before they
// give, so a fork may lose slots but never finds them twice.
void move_run(Cursor& from, Cursor& to, std::size_t kept) {
  const AddressRange moved{from.next + kept, from.end};
  store_relaxed(from.end, moved.begin);
  set_run(to, moved);
}

void move_list(Cursor& from, Cursor& to, std::uint32_t kept) {
  Address* link = &from.list;
  for (std::uint32_t i = 0; i < kept && *link != 0; ++i) link = &link_of(*link);
  const Address moved = std::exchange(*link, 0);
  const std::uint32_t length = from.list_length - kept;
  store_relaxed(from.list_length, kept);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  store_relaxed(to.list, moved);
  store_relaxed(to.list_length, length);
}

std::size_t bytes_in(const Cursor& cursor, std::size_t slot_bytes) {
  // Another thread may be between the stores of a fill.
  const std::size_t run = load_relaxed(cursor.end) - load_relaxed(cursor.next);
  return (run <= kMaxSlotsPerSpan * slot_bytes ? run : 0) +
         load_relaxed(cursor.list_length) * slot_bytes;
}

}  // namespace

void ThreadCache::for_each_active(auto visit) {
  const std::size_t count = std::atomic_ref(active_count_).load(std::memory_order_acquire);
  for (std::size_t i = 0; i < count; ++i) {
    visit(cursor(active_[i].kind, active_[i].size_class), active_[i]);
    if (reserves_ == nullptr) continue;
    visit(reserve(active_[i].kind, active_[i].size_class).cursor, active_[i]);
  }
}

std::size_t ThreadCache::next_claim(KindId kind, std::size_t size_class) {
  const SizeClass& size = kSizeClasses[size_class];
  std::uint8_t& doublings = claim_doublings_[kind][size_class];
  const std::size_t bytes = kFirstClaimBytes << doublings;
  if (bytes >= size.blocks * kBlockBytes) return size.slots;
  ++doublings;
  return std::max<std::size_t>(bytes / size.bytes, 1);
}

void ThreadCache::activate(KindId kind, std::size_t size_class) {
  Cursor& target = cursor(kind, size_class);
  if (target.list_limit != 0) return;
  target.list_limit = list_limit_for(size_class);
  if (reserves_ != nullptr) reserve(kind, size_class).cursor.list_limit = target.list_limit;
  active_[active_count_] = {kind, static_cast<std::uint8_t>(size_class)};
  std::atomic_ref(active_count_).store(active_count_ + 1, std::memory_order_release);
}

void ThreadCache::fill(KindId kind, std::size_t size_class, const Claim& claim, bool cleared) {
  activate(kind, size_class);
  Cursor& target = cursor(kind, size_class);
  const SizeClass& size = kSizeClasses[size_class];
  const bool must_clear = cleared && !claim.zeroed;

  const std::size_t first = find_bit(0, size.slots, [&](std::size_t i) { return claim.slots[i]; });
  const std::size_t end =
      find_bit(first, size.slots, [&](std::size_t i) { return ~claim.slots[i]; });
  if (end - first == claim.count) {
    const AddressRange run{claim.span.begin + first * size.bytes,
                           claim.span.begin + end * size.bytes};
    if (must_clear) os::clear(run);
    if (cleared && claim.zeroed && size.bytes > kSmallestPageBytes) touch_pages(run);
    set_run(target, run);
    return;
  }
  const auto clearing = [](std::size_t bytes) {
    return [bytes](Address slot) { clear_slot(slot, bytes); };
  };
  const auto clearing_fixed = []<std::size_t kBytes>() {
    return [](Address slot) { std::memset(pointer_to(slot), 0, kBytes); };
  };
  Address list = 0;
  switch (must_clear ? size.bytes : 0) {
    case 0:
      list = thread_slots(claim, size, [](Address) {});
      break;
    case 16:
      list = thread_slots(claim, size, clearing_fixed.operator()<16>());
      break;
    case 32:
      list = thread_slots(claim, size, clearing_fixed.operator()<32>());
      break;
    case 48:
      list = thread_slots(claim, size, clearing_fixed.operator()<48>());
      break;
    default:
      list = thread_slots(claim, size, clearing(size.bytes));
  }
  store_relaxed(target.list, list);
  store_relaxed(target.list_length, static_cast<std::uint32_t>(claim.count));
}

Address ThreadCache::take_list(KindId kind, std::size_t size_class, std::uint32_t most) {
  Cursor& source = cursor(kind, size_class);
  const Address first = source.next;
  if (first == source.end) {
    Cursor rest{};
    if (source.list_length > most) move_list(source, rest, most);
    store_relaxed(source.list_length, rest.list_length);
    return std::exchange(source.list, rest.list);
  }
  const std::size_t bytes = kSizeClasses[size_class].bytes;
  const Address stop = std::min(
      source.end,
      first + std::min(kClientListBytes, std::min<std::size_t>(most, kMaxSlotsPerSpan) * bytes));
  Address slot = first;
  for (; slot + bytes < stop; slot += bytes) link_of(slot) = slot + bytes;
  link_of(slot) = 0;
  store_relaxed(source.next, slot + bytes);
  return first;
}

std::uint32_t ThreadCache::slots_at_hand(KindId kind, std::size_t size_class) {
  const std::size_t bytes = kSizeClasses[size_class].bytes;
  return static_cast<std::uint32_t>(bytes_in(cursor(kind, size_class), bytes) / bytes);
}

void ThreadCache::draw_on_reserve(KindId kind, std::size_t size_class) {
  move_run(reserve(kind, size_class).cursor, cursor(kind, size_class), 0);
  move_list(reserve(kind, size_class).cursor, cursor(kind, size_class), 0);
}

// A finalizer that ran during the refill may have left slots in the reserve. The cursor then keeps
// its surplus.
std::uint32_t ThreadCache::ration(KindId kind, std::size_t size_class, std::uint32_t count) {
  Cursor& from = cursor(kind, size_class);
  Cursor& to = reserve(kind, size_class).cursor;
  const std::size_t bytes = kSizeClasses[size_class].bytes;
  const auto run = static_cast<std::uint32_t>((from.end - from.next) / bytes);
  if (run + from.list_length <= count) return run + from.list_length;
  if (run > count && to.next == to.end) move_run(from, to, count * bytes);
  if (to.list == 0) move_list(from, to, count - std::min(count, run));
  return count;
}

void ThreadCaches::for_each_cache(auto visit) const {
  for (ThreadCache* cache = all_.load(std::memory_order_acquire); cache != nullptr;
       cache = cache->next_) {
    visit(*cache);
  }
}

ThreadCache* ThreadCaches::acquire_for_current(Thread& self) {
  if (idle_ == nullptr) idle_ = bequeathed_.exchange(nullptr, std::memory_order_acquire);
  ThreadCache* cache = idle_;
  if (cache != nullptr) {
    idle_ = cache->next_idle_;
  } else {
    cache = static_cast<ThreadCache*>(
        map_pages(sizeof(ThreadCache) + (keeps_reserves_ ? sizeof(ThreadCache::Reserves) : 0)));
    if (cache == nullptr) return nullptr;
    if (keeps_reserves_) cache->reserves_ = reinterpret_cast<ThreadCache::Reserves*>(cache + 1);
    cache->quick_free_bytes_ = keeps_reserves_ ? 0 : kMaxTinyBytes;
    cache->next_ = all_.load(std::memory_order_relaxed);
    all_.store(cache, std::memory_order_release);
  }
  cache->cursors_.rounding = kGranuleBytes - 1 + padding_;
  cache->claim_doublings_ = {};
  store_relaxed(cache->thread_, &self);
  self.set_runtime_data(cache);
  stillpoint_gc_cursors_v1 = &cache->cursors_;
  return cache;
}

void ThreadCaches::release_current() {
  ThreadCache* cache = ThreadCache::current();
  if (cache == nullptr) return;
  stillpoint_gc_cursors_v1 = nullptr;
  cache->thread().set_runtime_data(nullptr);
  store_relaxed(cache->thread_, nullptr);
  cache->next_idle_ = std::exchange(idle_, cache);
}

void ThreadCaches::orphan(Thread& lost) {
  auto* cache = static_cast<ThreadCache*>(lost.runtime_data());
  lost.set_runtime_data(nullptr);
  if (cache == nullptr) return;
  store_relaxed(cache->thread_, nullptr);
  if (!lost.ended_normally()) return;
  cache->next_idle_ = bequeathed_.load(std::memory_order_relaxed);
  while (!bequeathed_.compare_exchange_weak(cache->next_idle_, cache, std::memory_order_release)) {
  }
}

void ThreadCaches::set_padding(std::size_t bytes) {
  if (std::exchange(padding_, bytes) == bytes) return;
  for_each_cache([&](ThreadCache& cache) {
    store_relaxed(cache.cursors_.rounding, kGranuleBytes - 1 + bytes);
  });
}

void ThreadCaches::offer_list(Cursor& cursor, KindId kind, Layout layout, std::size_t size_class) {
  const Address list = std::exchange(cursor.list, 0);
  on_offer_bytes_[kind].fetch_add(cursor.list_length * kSizeClasses[size_class].bytes,
                                  std::memory_order_relaxed);
  store_relaxed(cursor.list_length, 0);
  if (list == 0) return;  // A fork caught the cursor's last owner between two stores.
  // A mark procedure may count on a freed object's second word, so such lists are left to die.
  if (layout == Layout::kDynamic) return unlink(list);
  std::atomic<Address>& offers = offers_[kind][size_class];
  Address top = offers.load(std::memory_order_relaxed);
  do {
    next_offer_of(list) = top;
  } while (!offers.compare_exchange_weak(top, list, std::memory_order_release,
                                         std::memory_order_relaxed));
}

bool ThreadCaches::take_offer(ThreadCache& cache, KindId kind, std::size_t size_class) {
  std::atomic<Address>& offers = offers_[kind][size_class];
  Address list = offers.load(std::memory_order_acquire);
  do {
    if (list == 0) return false;
  } while (!offers.compare_exchange_weak(list, next_offer_of(list), std::memory_order_acquire));
  next_offer_of(list) = 0;
  cache.activate(kind, size_class);
  Cursor& cursor = cache.cursor(kind, size_class);
  store_relaxed(cursor.list, list);
  store_relaxed(cursor.list_length, cursor.list_limit);
  on_offer_bytes_[kind].fetch_sub(cursor.list_limit * kSizeClasses[size_class].bytes,
                                  std::memory_order_relaxed);
  return true;
}

// Collectable slots in an offer are simply forgotten: nothing points to them.
void ThreadCaches::drop_offers(Heap& heap, Scope scope) {
  for (std::size_t kind = 0; kind < heap.kinds().size(); ++kind) {
    const bool collectable = heap.kinds()[kind].collectable;
    if (!collectable && scope == Scope::kYoung) continue;
    const std::size_t offered = on_offer_bytes_[kind].exchange(0, std::memory_order_relaxed);
    if (offered == 0) continue;
    add_relaxed(dropped_bytes_, offered);
    for (std::size_t size_class = 1; size_class < kClassCount; ++size_class) {
      Address list = offers_[kind][size_class].load(std::memory_order_acquire);
      offers_[kind][size_class].store(0, std::memory_order_relaxed);
      // One that a stale pointer has marked is seen again, and must look like any freed slot.
      for (; list != 0; list = std::exchange(next_offer_of(list), 0)) {
        if (collectable) continue;
        for_each_stretch(heap.space(), list, list_limit_for(size_class),
                         [&](const Object& first, std::size_t n) { heap.abandon(first, n); });
      }
    }
  }
}

void ThreadCaches::before_reclaim(Heap& heap, Scope scope, bool keeps_all) {
  const auto spare = [&](const Object& first, std::size_t n) { heap.spare(first, n); };
  if (keeps_all) {
    for_each_offered(heap.space(), spare);
  } else {
    drop_offers(heap, scope);
  }
  idle_ = bequeathed_ = nullptr;
  for_each_cache([&](ThreadCache& cache) {
    const bool idle = load_relaxed(cache.thread_) == nullptr;
    if (idle) cache.next_idle_ = std::exchange(idle_, &cache);
    cache.for_each_active([&](Cursor& cursor, ThreadCache::CursorName name) {
      const bool collectable = heap.kinds()[name.kind].collectable;
      if (!idle || keeps_all || (!collectable && scope == Scope::kYoung)) {
        return for_each_stretch(heap.space(), cursor, spare);
      }
      if (!collectable) {
        for_each_stretch(heap.space(), cursor,
                         [&](const Object& first, std::size_t n) { heap.abandon(first, n); });
      }
      if (heap.kinds()[name.kind].layout == Layout::kDynamic) unlink(cursor.list);
      add_relaxed(dropped_bytes_, bytes_in(cursor, kSizeClasses[name.size_class].bytes));
      cursor.next = cursor.end = cursor.list = cursor.list_length = 0;
    });
  });
}

void ThreadCaches::after_reclaim(Heap& heap) {
  for_each_cache([&](ThreadCache& cache) {
    cache.for_each_active([&](const Cursor& cursor, ThreadCache::CursorName name) {
      if (!heap.kinds()[name.kind].collectable) return;
      for_each_stretch(heap.space(), cursor,
                       [&](const Object& first, std::size_t n) { heap.renew(first, n); });
    });
  });
}

void ThreadCaches::for_each_unused(const Space& space, StretchVisitor visit) {
  for_each_cache([&](ThreadCache& cache) {
    cache.for_each_active(
        [&](const Cursor& cursor, auto) { for_each_stretch(space, cursor, visit); });
  });
  for_each_offered(space, visit);
}

void ThreadCaches::for_each_offered(const Space& space, StretchVisitor visit) const {
  for (const auto& by_class : offers_) {
    for (std::size_t size_class = 1; size_class < kClassCount; ++size_class) {
      Address list = by_class[size_class].load(std::memory_order_acquire);
      for (; list != 0; list = next_offer_of(list)) {
        for_each_stretch(space, list, list_limit_for(size_class), visit);
      }
    }
  }
}

std::size_t ThreadCaches::bytes_ever_freed() const {
  std::size_t total = 0;
  for_each_cache([&](const ThreadCache& cache) { total += load_relaxed(cache.freed_bytes_); });
  return total;
}

std::size_t ThreadCaches::bytes_unused(KindId kind) const {
  std::size_t total = on_offer_bytes_[kind].load(std::memory_order_relaxed);
  for_each_cache([&](ThreadCache& cache) {
    cache.for_each_active([&](const Cursor& cursor, ThreadCache::CursorName name) {
      if (name.kind == kind) total += bytes_in(cursor, kSizeClasses[name.size_class].bytes);
    });
  });
  return total;
}

std::size_t ThreadCaches::bytes_beyond_claims(std::size_t kind_count) const {
  std::size_t total = 0 - load_relaxed(dropped_bytes_);
  for (const auto& bytes : std::span(on_offer_bytes_).first(kind_count))
    total -= bytes.load(std::memory_order_relaxed);
  for_each_cache([&](ThreadCache& cache) {
    total += load_relaxed(cache.freed_bytes_);
    cache.for_each_active([&](const Cursor& cursor, ThreadCache::CursorName name) {
      total -= bytes_in(cursor, kSizeClasses[name.size_class].bytes);
    });
  });
  return total;
}

}  // namespace stillpoint::gc
