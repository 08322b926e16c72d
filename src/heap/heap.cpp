#include "heap/heap.hpp"

#include <algorithm>
#include <utility>

namespace stillpoint::gc {
namespace {

// A span with less than this share of its slots free is not worth a visit.
constexpr std::size_t kWorthReusingDivisor = 8;

// After this many new spans with no slot that false pointers leave alone, any slot will do.
constexpr unsigned kMaxSpoiledSpans = 8;

// What libgc touches when it allocates, a program cannot expect to cost no memory.
Density density_of(const Kind& kind, std::size_t object_bytes) {
  return kind.cleared || object_bytes <= kBlockBytes / 2 ? Density::kDense : Density::kUnknown;
}

// The lowest `count` of the set bits.
BitWord lowest_set_bits(BitWord bits, std::size_t count) {
  BitWord rest = bits;
  for (; count > 0; --count) rest &= rest - 1;
  return bits ^ rest;
}

}  // namespace

std::size_t Heap::occupied_bytes() const {
  std::size_t total = 0;
  for (const std::size_t& bytes : occupied_) total += load_relaxed(bytes);
  return total;
}

std::size_t Heap::occupied_bytes(Layout layout) const {
  std::size_t total = 0;
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    if (kinds_[kind].layout == layout) total += occupied_[kind];
  }
  return total;
}

void Heap::count_claimed(KindId kind, std::size_t bytes) {
  add_relaxed(occupied_[kind], bytes);
  add_relaxed(claimed_ever_, bytes);
}

void Heap::describe_large(std::size_t head, std::size_t from_block) {
  const Span& span = space_.span(head);
  for (std::size_t i = from_block; i < span.blocks; ++i) {
    space_.set_descriptor(head + i,
                          {.kind = span.kind, .reciprocal = static_cast<std::uint32_t>(i + 1)});
  }
}

std::optional<BlockRun> Heap::open_span(KindId kind, std::size_t object_bytes,
                                        std::size_t resident_limit) {
  const SizeClass* small =
      object_bytes <= kMaxSmallBytes ? &kSizeClasses[class_for(object_bytes)] : nullptr;
  const std::size_t blocks = small != nullptr ? small->blocks : blocks_for(object_bytes);
  const Density density = density_of(kinds_[kind], object_bytes);
  const std::optional<BlockRun> run = small != nullptr
                                          ? pool_.take(blocks, resident_limit, density)
                                          : pool_.take_unaimed_at(blocks, resident_limit, density);
  if (!run) return std::nullopt;
  const std::size_t head = run->first;
  const bool is_root = !kinds_[kind].collectable && kinds_[kind].has_pointers();
  const bool is_dynamic = kinds_[kind].layout == Layout::kDynamic;
  if (!spans_.grow_to(head + 1) || !recent_spans_.grow_to(head + 1) ||
      !spared_spans_.grow_to(head + 1) || (is_root && !root_spans_.grow_to(head + 1)) ||
      (is_dynamic && !dynamic_spans_.grow_to(head + 1))) {
    pool_.give_back(head, blocks);
    return std::nullopt;
  }
  spans_.set(head);
  if (is_root) root_spans_.set(head);
  if (is_dynamic) dynamic_spans_.set(head);

  space_.span(head) = {.object_bytes = object_bytes,
                       .blocks = static_cast<std::uint32_t>(blocks),
                       .next = 0,
                       .slots = small != nullptr ? small->slots : std::uint16_t{1},
                       .used_slots = 0,
                       .old_slots = 0,
                       .kind = kind,
                       .listed = false,
                       .in_nursery = false};
  if (small == nullptr) {
    describe_large(head, 0);
    return run;
  }
  for (std::size_t depth = 0; depth < blocks; ++depth) {
    space_.set_descriptor(head + depth,
                          {static_cast<std::uint16_t>(object_bytes / kGranuleBytes), kind,
                           static_cast<std::uint8_t>(depth), small->reciprocal});
  }
  return run;
}

// The slot bitmaps are clear already.
void Heap::close_span(std::size_t head) {
  const std::size_t blocks = space_.span(head).blocks;
  for (std::size_t i = 0; i < blocks; ++i) space_.set_descriptor(head + i, {});
  for (Bitmap* set : {&spans_, &recent_spans_, &root_spans_, &dynamic_spans_}) {
    if (head < set->size()) set->clear(head);
  }
  pool_.give_back(head, blocks);
}

// Takes out of `slots` those that known false pointers aim at, and says how many they were.
std::size_t Heap::leave_out_aimed_at(std::size_t head, SlotBits& slots) {
  const BlockDescriptor entry = space_.descriptor(head);
  std::size_t count = 0;
  for (std::size_t block = 0; block < space_.span(head).blocks; ++block) {
    for (auto cells = space_.false_pointers().cells_hit(head + block); cells != 0;
         cells &= cells - 1) {
      const std::size_t cell =
          block * kBlockBytes + std::countr_zero(cells) * FalsePointers::kCellBytes;
      for_each_mask(entry.slot_at(cell), entry.slot_at(cell + FalsePointers::kCellBytes - 1) + 1,
                    [&](std::size_t i, BitWord mask) {
                      count += count_bits(slots[i] & mask);
                      slots[i] &= ~mask;
                    });
    }
  }
  return count;
}

// From the first span of a list, which leaves the list once it has no more to give.
void Heap::claim_from(std::uint32_t& list, std::size_t max_slots, bool avoids_false_pointers,
                      Claim& claim) {
  const std::size_t head = list;
  Span& span = space_.span(head);
  BitWord* allocated = space_.allocated(head);
  BitWord* unreached = space_.unreached(head);
  const std::size_t words = words_for_bits(span.slots);
  for (std::size_t i = 0; i < words; ++i) {
    claim.slots[i] = ~allocated[i] & low_bits(span.slots - i * kWordBits);
  }
  std::size_t vacant = span.slots - span.used_slots;
  if (avoids_false_pointers) {
    std::fill(claim.slots.begin() + words, claim.slots.end(), 0);
    vacant -= leave_out_aimed_at(head, claim.slots);
  }
  claim.span = space_.range_of_span(head);
  claim.count = std::min(vacant, max_slots);

  // Uncollectable objects are never unreached: they are born old.
  const BitWord young = kinds_[span.kind].collectable ? ~BitWord{0} : 0;
  std::size_t wanted = claim.count;
  for (std::size_t i = 0; i < words; ++i) {
    BitWord& slots = claim.slots[i];
    if (claim.count < vacant) {
      if (count_bits(slots) > wanted) slots = lowest_set_bits(slots, wanted);
      wanted -= count_bits(slots);
    }
    store_relaxed(unreached[i], unreached[i] | (slots & young));
    store_relaxed(allocated[i], allocated[i] | slots);
  }
  span.used_slots += claim.count;
  span.listed = claim.count < vacant;
  if (!span.listed) list = span.next;
  recent_spans_.set(head);
  count_claimed(span.kind, claim.count * span.object_bytes);
}

bool Heap::claim_slots(KindId kind, std::size_t size_class, std::size_t max_slots,
                       std::size_t resident_limit, Claim& claim) {
  std::uint32_t& list = available_[kind][size_class];
  unsigned opened = 0;
  do {
    claim.zeroed = false;
    if (list == 0) {
      const auto run = open_span(kind, kSizeClasses[size_class].bytes, resident_limit);
      if (!run) return false;
      claim.zeroed = run->stale_blocks == 0;
      list = static_cast<std::uint32_t>(run->first);
      ++opened;
    }
    claim_from(list, max_slots, kNarrowAddresses && opened <= kMaxSpoiledSpans, claim);
  } while (claim.count == 0);
  return true;
}

std::optional<LargeBlock> Heap::claim_large(KindId kind, std::size_t bytes,
                                            std::size_t resident_limit) {
  if (bytes > kMaxObjectBytes) return std::nullopt;
  const std::optional<BlockRun> run = open_span(kind, bytes, resident_limit);
  if (!run) return std::nullopt;
  const std::size_t head = run->first;
  space_.span(head).used_slots = 1;
  store_relaxed(*space_.unreached(head), kinds_[kind].collectable ? 1 : 0);
  store_relaxed(*space_.allocated(head), 1);
  recent_spans_.set(head);
  count_claimed(kind, bytes);
  const Address start = space_.start_of(head);
  return LargeBlock{{start, start + bytes}, std::min(bytes, run->stale_blocks * kBlockBytes)};
}

std::optional<LargeBlock> Heap::extend_large(const Object& object, std::size_t bytes,
                                             std::size_t resident_limit) {
  if (bytes > kMaxObjectBytes) return std::nullopt;
  const std::size_t head = space_.block_at(object.start);
  Span& span = space_.span(head);
  const std::size_t old_blocks = span.blocks;
  std::size_t stale_blocks = old_blocks;
  if (blocks_for(bytes) > old_blocks) {
    const auto run = pool_.take_at(head + old_blocks, blocks_for(bytes) - old_blocks,
                                   resident_limit, density_of(kinds_[span.kind], bytes));
    if (!run) return std::nullopt;
    stale_blocks += run->stale_blocks;
    store_relaxed(span.blocks, static_cast<std::uint32_t>(blocks_for(bytes)));
    describe_large(head, old_blocks);
  }
  store_relaxed(span.object_bytes, bytes);
  count_claimed(span.kind, bytes - object.bytes);
  return LargeBlock{{object.start + object.bytes, object.start + bytes},
                    std::min(bytes, stale_blocks * kBlockBytes) - object.bytes};
}

void Heap::free_large(const Object& object) {
  if (!space_.is_allocated(object)) return;  // Freed twice.
  const std::size_t head = space_.block_at(object.start);
  store_relaxed(*space_.unreached(head), 0);
  store_relaxed(*space_.allocated(head), 0);
  if (holds_spans_) {
    space_.span(head).next = std::exchange(held_spans_, static_cast<std::uint32_t>(head));
  } else {
    close_freed_span(head);
  }
}

void Heap::close_freed_span(std::size_t head) {
  const Span& span = space_.span(head);
  add_relaxed(occupied_[span.kind], -span.object_bytes);
  add_relaxed(large_freed_ever_, span.object_bytes);
  close_span(head);
}

void Heap::hold_spans(bool hold) {
  holds_spans_ = hold;
  while (!hold && held_spans_ != 0) {
    close_freed_span(std::exchange(held_spans_, space_.span(held_spans_).next));
  }
}

void Heap::unmark_all() {
  if (kNarrowAddresses) space_.false_pointers().age();
  spans_.for_each_set([&](std::size_t head) {
    const Span& span = space_.span(head);
    if (!kinds_[span.kind].collectable) return;
    constexpr std::size_t kHalf = Space::kWordsPerSpan / 2;  // One cache line.
    std::copy_n(space_.allocated(head), kHalf, space_.unreached(head));
    if (span.slots > kHalf * kWordBits) {
      std::copy_n(space_.allocated(head) + kHalf, kHalf, space_.unreached(head) + kHalf);
    }
  });
}

void Heap::adopt_helper_marks(Scope scope) {
  spans_in(scope).for_each_set([&](std::size_t head) {
    BitWord* marks = space_.helper_marks(head);
    BitWord* unreached = space_.unreached(head);
    const std::size_t words = words_for_bits(space_.span(head).slots);
    BitWord any = 0;
    for (std::size_t i = 0; i < words; ++i) any |= marks[i];
    for (std::size_t i = 0; any != 0 && i < words; ++i) unreached[i] &= ~std::exchange(marks[i], 0);
  });
}

void Heap::reclaim_span(std::size_t head, Scope scope, Reclaimed& reclaimed) {
  Span& span = space_.span(head);
  BitWord* allocated = space_.allocated(head);
  BitWord* unreached = space_.unreached(head);
  const std::size_t words = words_for_bits(span.slots);
  BitWord any_dead = 0;
  BitWord any_live = 0;
  for (std::size_t i = 0; i < words; ++i) {
    any_dead |= unreached[i];
    any_live |= allocated[i] & ~unreached[i];
  }
  std::size_t live = span.used_slots;
  if (any_dead != 0) {
    live = 0;
    for (std::size_t i = 0; i < words; ++i) {
      store_relaxed(allocated[i], allocated[i] & ~unreached[i]);
      unreached[i] = 0;
      if (any_live != 0) live += count_bits(allocated[i]);
    }
  }

  const std::size_t freed_bytes = (span.used_slots - live) * span.object_bytes;
  add_relaxed(occupied_[span.kind], -freed_bytes);
  reclaimed.bytes += freed_bytes;
  if (span.old_slots == 0) {
    reclaimed.sampled_young_bytes += span.used_slots * span.object_bytes;
    reclaimed.sampled_surviving_bytes += live * span.object_bytes;
  }
  span.used_slots = span.old_slots = static_cast<std::uint16_t>(live);
  if (live == 0) {
    close_span(head);
    return;
  }
  span.listed =
      (span.slots - live) * kWorthReusingDivisor >= span.slots && !spared_spans_.test(head);
  span.in_nursery = span.listed && scope == Scope::kYoung;
  if (!span.listed) return;
  span.next = std::exchange(available_[span.kind][class_for(span.object_bytes)],
                            static_cast<std::uint32_t>(head));
  if (any_dead != 0 && kinds_[span.kind].has_pointers()) {
    reclaimed.traced_beside_holes += live * span.object_bytes;
  }
}

Reclaimed Heap::reclaim(Scope scope) {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    for (std::uint32_t& list : available_[kind]) {
      if (scope == Scope::kAll) {
        list = 0;
      } else if (list != 0 && recent_spans_.test(list)) {
        list = space_.span(list).next;
      }
    }
  }
  // Downward, so that each list comes out in address order.
  Reclaimed reclaimed;
  spans_in(scope).for_each_set_downward(
      [&](std::size_t head) { reclaim_span(head, scope, reclaimed); });
  recent_spans_.clear_all();
  spared_spans_.clear_all();
  return reclaimed;
}

void Heap::spare(const Object& first, std::size_t count) {
  spared_spans_.set(first.bit / kMaxSlotsPerSpan);
  for_each_mask(first.bit, first.bit + count,
                [&](std::size_t i, BitWord mask) { space_.unreached()[i] &= ~mask; });
}

void Heap::renew(const Object& first, std::size_t count) {
  // A freed old object may be in a span deep in a list, which cannot be recent. It stays old.
  const std::size_t head = first.bit / kMaxSlotsPerSpan;
  if (space_.span(head).listed || !kinds_[first.kind].collectable) return;
  recent_spans_.set(head);
  abandon(first, count);
}

void Heap::abandon(const Object& first, std::size_t count) {
  for_each_mask(first.bit, first.bit + count,
                [&](std::size_t i, BitWord mask) { space_.unreached()[i] |= mask; });
}

}  // namespace stillpoint::gc
