// The slots that one thread may hand out, and those that it has freed.
//
// A claim that is one run is bumped through. One that is scattered is threaded into a list, in
// address order: with runs of unpredictable length, a branch miss per run costs more than a link
// per slot. Freed objects go on the same list, so they are reused at once and take no lock. A list
// that grows too long is offered to all threads, which is how a consumer's frees reach a producer.
#pragma once

#include <stillpoint/gc_cursor.h>
#include <stillpoint/thread.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstring>

#include "base/relaxed.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

using Cursor = stillpoint_gc_cursor;

static_assert(kClassCount <= STILLPOINT_GC_CURSORS_PER_KIND);
static_assert(kMaxTinyBytes == STILLPOINT_GC_TINY_BYTES);
static_assert(std::extent_v<decltype(stillpoint_gc_cursors::of)> == kMaxKinds);

// Stores that overlap stand in for a loop, whose end is hard to predict when sizes are mixed.
template <std::size_t kStep>
void clear_up_to_four_steps(Address slot, std::size_t bytes) {
  const std::size_t last = bytes - kStep;
  std::memset(pointer_to(slot), 0, kStep);
  std::memset(pointer_to(slot + std::min(kStep, last)), 0, kStep);
  std::memset(pointer_to(slot + std::min(2 * kStep, last)), 0, kStep);
  std::memset(pointer_to(slot + last), 0, kStep);
}

inline void clear_slot(Address slot, std::size_t bytes) {
  if (bytes <= 64) {
    clear_up_to_four_steps<16>(slot, bytes);
  } else if (bytes <= 256) {
    clear_up_to_four_steps<64>(slot, bytes);
  } else {
    std::memset(pointer_to(slot), 0, bytes);
  }
}

// The slots that are held back from a cursor while allocations are sampled.
struct Reserve {
  Cursor cursor;
  // The sampler's, for slots that are taken one by one and in lists.
  std::uint32_t countdown;
  std::uint32_t list_countdown;
};

// Only its thread changes it, so nothing here takes a lock. The collector reads it during a stop.
class ThreadCache {
 public:
  // Null until the thread first allocates.
  static ThreadCache* current() { return reinterpret_cast<ThreadCache*>(stillpoint_gc_cursors_v1); }

  Thread& thread() const { return *thread_; }
  // The thread's part in the heap lock.
  std::atomic<std::uint32_t>& lock_flag() { return lock_flag_; }
  Cursor& cursor(KindId kind, std::size_t size_class) { return cursors_.of[kind][size_class]; }
  // Only after ThreadCaches::keep_reserves.
  Reserve& reserve(KindId kind, std::size_t size_class) {
    return reserve_for(cursor(kind, size_class));
  }
  Reserve& reserve_for(const Cursor& own) {
    return (*reserves_)[(address_of(&own) - address_of(cursors_.of)) / sizeof own];
  }
  // Objects up to this size may be freed straight to their cursor.
  std::size_t quick_free_bytes() const { return quick_free_bytes_; }

  // The bytes that an object of a collectable kind needs for a request, in whole granules. It
  // saturates, so an absurd request stays absurd.
  std::size_t padded(std::size_t bytes) const {
    return align_down(std::min(bytes, kMaxObjectBytes) + cursors_.rounding, kGranuleBytes);
  }

  void* take(KindId kind, std::size_t size_class) {
    return stillpoint_gc_take(&cursor(kind, size_class), kSizeClasses[size_class].bytes);
  }

  // False if the list has no room.
  bool try_put(Cursor& cursor, Address slot, std::size_t bytes, bool cleared) {
    if (cursor.list_length >= cursor.list_limit) return false;
    if (cursor.list == slot) return true;  // Freed twice in a row.
    if (cleared) clear_slot(slot, bytes);
    *pointer_to<Address>(slot) = cursor.list;
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Linked before it is listed.
    store_relaxed(cursor.list, slot);
    add_relaxed(cursor.list_length, 1);
    add_relaxed(freed_bytes_, bytes);
    return true;
  }

  // How many slots to claim next. It starts small, so that a thread holds little more than it uses.
  std::size_t next_claim(KindId kind, std::size_t size_class);

  // The rest need a critical region: the cursor is not whole until they return.

  // Makes the cursor known to the collector. Needed before it holds anything.
  void activate(KindId kind, std::size_t size_class);
  // The cursor must be empty.
  void fill(KindId kind, std::size_t size_class, const Claim& claim, bool cleared);
  // Takes a few slots as a null-terminated list, or returns 0 if there are none.
  Address take_list(KindId kind, std::size_t size_class, std::uint32_t most = UINT32_MAX);
  std::uint32_t slots_at_hand(KindId kind, std::size_t size_class);
  // Moves the reserve to the cursor, which must be empty.
  void draw_on_reserve(KindId kind, std::size_t size_class);
  // Leaves the cursor at most `count` slots, and returns how many. The rest go to the reserve.
  std::uint32_t ration(KindId kind, std::size_t size_class, std::uint32_t count);

 private:
  friend class ThreadCaches;

  using Reserves = std::array<Reserve, kMaxKinds * STILLPOINT_GC_CURSORS_PER_KIND>;

  struct CursorName {
    KindId kind;
    std::uint8_t size_class;
  };

  // Calls visit(Cursor&, CursorName).
  void for_each_active(auto visit);

  stillpoint_gc_cursors cursors_;  // First: generated code knows its address.
  Thread* thread_;                 // Null while no thread has this cache.
  std::atomic<std::uint32_t> lock_flag_;
  ThreadCache* next_;
  ThreadCache* next_idle_;
  Reserves* reserves_;
  std::size_t quick_free_bytes_;
  std::size_t freed_bytes_;
  std::size_t active_count_;
  std::array<std::array<std::uint8_t, kClassCount>, kMaxKinds> claim_doublings_;
  std::array<CursorName, kMaxKinds * kClassCount> active_;
};

// Every cache. They are never unmapped: that of a finished thread serves the next one as it is.
class ThreadCaches {
 public:
  using StretchVisitor = FunctionRef<void(const Object& first, std::size_t count)>;

  // These need the heap lock.
  ThreadCache* acquire_for_current(Thread& self);
  void release_current();
  void set_padding(std::size_t bytes);
  // Before there is any cache.
  void keep_reserves() { keeps_reserves_ = true; }
  // Fills an empty cursor with a list that some thread offered.
  bool take_offer(ThreadCache& cache, KindId kind, std::size_t size_class);

  // Needs no lock. Unless the thread ended normally, its cursors may be half changed, and the cache
  // is taken back only at the next collection.
  void orphan(Thread& lost);
  // Needs a critical region, and no lock. Leaves the cursor's list empty.
  void offer_list(Cursor& cursor, KindId kind, Layout layout, std::size_t size_class);

  // In a stopped world, on either side of Heap::reclaim. Unless it `keeps_all`, the slots on offer
  // and those of idle caches become garbage like any other.
  void before_reclaim(Heap& heap, Scope scope, bool keeps_all);
  void after_reclaim(Heap& heap);
  // In a stopped world: each stretch of slots that is claimed or on offer, and not the program's.
  void for_each_unused(const Space& space, StretchVisitor visit);

  // These need no lock, and are exact while no other thread allocates.
  std::size_t bytes_ever_freed() const;
  // What has been handed out, less what has been claimed, modulo the word size. Freed slots are
  // handed out again, and some claimed ones never are.
  std::size_t bytes_beyond_claims(std::size_t kind_count) const;
  // Of an uncollectable kind: what the heap counts as occupied, but the program does not have.
  std::size_t bytes_unused(KindId kind) const;

 private:
  void for_each_cache(auto visit) const;
  void for_each_offered(const Space& space, StretchVisitor visit) const;
  void drop_offers(Heap& heap, Scope scope);

  std::atomic<ThreadCache*> all_ = nullptr;
  ThreadCache* idle_ = nullptr;
  std::atomic<ThreadCache*> bequeathed_ = nullptr;  // More idle ones, pushed without the lock.
  bool keeps_reserves_ = false;
  std::size_t padding_ = 0;
  std::size_t dropped_bytes_ = 0;
  // Stacks of full lists, linked through the second word of each list's first slot. Anyone pushes;
  // popping needs the heap lock, so no list can leave and return under a pop.
  std::array<std::array<std::atomic<Address>, kClassCount>, kMaxKinds> offers_{};
  std::array<std::atomic<std::size_t>, kMaxKinds> on_offer_bytes_{};
};

}  // namespace stillpoint::gc
