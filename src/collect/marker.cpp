#include "collect/marker.hpp"

#include <stillpoint/cpu.hpp>
#include <stillpoint/memory.hpp>

#include <algorithm>
#include <atomic>
#include <new>

namespace stillpoint::gc {
namespace {

constexpr std::size_t kBatchesPerStep = 16;
constexpr std::size_t kChainDepth = 3;   // A deeper stack is worth batching.
constexpr std::size_t kFewPointers = 4;  // More are worth the sifter's latency.
constexpr std::size_t kChainObjectBytes = 128;
constexpr std::size_t kChainBytesPerStep = std::size_t{16} << 10;

}  // namespace

Marker::Marker(Heap& heap, const Displacements& displacements)
    : heap_(heap),
      displacements_(displacements),
      filter_(cpu::word_filters().front()),
      sifter_(cpu::has_wide_lanes() ? kWideSifter : sift<cpu::OneLane>) {}

Marker* Marker::create(Heap& heap, const Displacements& displacements) {
  void* memory = map_pages(sizeof(Marker));
  if (memory == nullptr) return nullptr;
  auto* marker = new (memory) Marker(heap, displacements);
  if (marker->stack_.reserve(kFirstStackSize)) return marker;
  unmap_pages(memory, sizeof(Marker));
  return nullptr;
}

void Marker::reset() {
  stack_.clear();
  stack_.shrink_to(4 * kFirstStackSize);
  set_aside_.clear();
  set_aside_.shrink_to(kFirstStackSize);
  overflowed_ = false;
}

inline void Marker::make_room(std::size_t count) {
  if (stack_.reserve(stack_.size() + count)) [[likely]] {
    return;
  }
  stack_.clear();
  overflowed_ = true;
}

void Marker::push(Work work) {
  make_room(1);
  static_cast<void>(stack_.push_back(work));
}

void Marker::push(const Object& object) {
  const std::size_t granules = object.bytes <= kMaxSmallBytes ? object.bytes / kGranuleBytes : 0;
  const bool plain = heap_.kinds()[object.kind].layout == Layout::kAnyWord;
  push(Work(object.start - heap_.space().base(), granules, plain ? kNormalKind : object.kind));
}

inline Sieve Marker::sieve(Offsets offsets) const {
  const Space& space = heap_.space();
  return {space.descriptor_table(), space.unreached(), space.helper_marks(), role_ != Role::kAlone,
          offsets == Offsets::kAny ? displacements_.any() : displacements_.registered()};
}

// Relaxed: whoever scans an object learnt of it through the program's own pointer, and what the
// program writes to it later is found on a written page.
inline void Marker::with_marking(auto body) {
  if (role_ <= Role::kLeader) {
    body([unreached = heap_.space().unreached()](std::size_t bit) {
      const BitWord before = load_relaxed(unreached[bit / kWordBits]);
      store_relaxed(unreached[bit / kWordBits], before & ~bit_in_word(bit));
      return (before >> bit % kWordBits & 1) != 0;
    });
  } else if (BitWord* marks = heap_.space().helper_marks(); role_ == Role::kOnlyHelper) {
    body([marks](std::size_t bit) {
      const BitWord before = load_relaxed(marks[bit / kWordBits]);
      store_relaxed(marks[bit / kWordBits], before | bit_in_word(bit));
      return (before >> bit % kWordBits & 1) == 0;
    });
  } else {
    body([marks](std::size_t bit) {
      const BitWord mask = BitWord{1} << bit % kWordBits;
      return (std::atomic_ref(marks[bit / kWordBits]).fetch_or(mask, std::memory_order_relaxed) &
              mask) == 0;
    });
  }
}

inline void Marker::mark_slots(std::size_t head, std::size_t index, BitWord slots) {
  if (slots == 0) return;
  if (role_ <= Role::kLeader) {
    BitWord& unreached = heap_.space().unreached(head)[index];
    store_relaxed(unreached, load_relaxed(unreached) & ~slots);
  } else {
    std::atomic_ref(heap_.space().helper_marks(head)[index])
        .fetch_or(slots, std::memory_order_relaxed);
  }
}

// With 32-bit addresses a word that points at nothing must be noted, so each is looked up alone.
SP_ALWAYS_INLINE inline void Marker::mark_narrow(Address word, Offsets offsets, auto mark) {
  if (word < Space::kLowestAddress) return;
  Space& space = heap_.space();
  const auto is_allowed = [&](std::size_t offset) {
    return offsets == Offsets::kAny || displacements_.allows_all() || displacements_.allows(offset);
  };
  if (const BlockDescriptor block = space.descriptor_at(word); block.in_use()) {
    const Object slot = space.slot_in(block, word);
    if (space.is_unreached(slot)) {
      if (role_ == Role::kLeader && space.is_marked_by_helper(slot)) return;
      if (is_allowed(word - slot.start) && mark(slot.bit) && slot.kind != kAtomicKind) push(slot);
      return;
    }
    if (space.is_allocated(slot)) return;
  }
  // Slots begin on granules, so most offsets that would be refused can be told without one.
  if (is_allowed(word % kGranuleBytes)) space.false_pointers().note(word - space.base());
}

void Marker::mark(Address word, Offsets offsets) {
  if constexpr (kNarrowAddresses) {
    return with_marking([&](auto mark) { mark_narrow(word, offsets, mark); });
  }
  const Space& space = heap_.space();
  if (word - space.base() >= space.extent()) return;
  const auto target = sieve(offsets).test<cpu::OneLane>(word - space.base());
  if (target.unmarked == 0) return;
  with_marking([&](auto mark) {
    const Work work(target.work);
    if (mark(target.bit) && work.kind() != kAtomicKind) push(work);
  });
}

void Marker::scan_ranges(std::span<const AddressRange> ranges, Offsets offsets) {
  if constexpr (kNarrowAddresses) {
    return with_marking([&](auto mark) {
      Address previous = 0;
      for (const AddressRange range : ranges) {
        for (Address at = range.begin; at != range.end; at += sizeof(Address)) {
          const Address word = cpu::racy_word_at(at);
          if (word != std::exchange(previous, word)) mark_narrow(word, offsets, mark);
        }
      }
    });
  }
  const Space& space = heap_.space();
  mark_offsets(filter_(ranges, space.base(), space.extent(), offsets_.data()) - offsets_.data(),
               offsets);
}

void Marker::mark_offsets(std::size_t pointers, Offsets offsets) {
  const Space& space = heap_.space();
  const std::size_t found =
      sifter_(sieve(offsets), offsets_.data(), pointers, found_works_.data(), found_bits_.data());
  if (role_ != Role::kAlone) {
    // Another marker may have these lines; stores would wait for them one at a time.
    const BitWord* own = role_ == Role::kLeader ? space.unreached() : space.helper_marks();
    for (std::size_t i = 0; i < found; ++i) SP_PREFETCH_FOR_WRITE(own + found_bits_[i] / kWordBits);
  }
  make_room(kBatchWords + 1);
  with_marking([this, found](auto mark) {
    Work* top = stack_.end();
    for (std::size_t i = 0; i < found; ++i) {
      const Work work(found_works_[i]);
      const bool is_new = mark(found_bits_[i]);
      *top = work;
      top += static_cast<unsigned>(is_new) & static_cast<unsigned>(work.kind() != kAtomicKind);
    }
    stack_.set_size(top - stack_.begin());
  });
}

void Marker::scan(AddressRange words, Offsets offsets) {
  words = words.whole_words();
  if (words.size() <= 4 * sizeof(Address)) {
    for (Address at = words.begin; at < words.end; at += sizeof(Address)) {
      mark(cpu::racy_word_at(at), offsets);
    }
    return;
  }
  while (!words.empty()) {
    const AddressRange piece{words.begin, words.begin + std::min(words.size(), kBatchBytes)};
    scan_ranges({&piece, 1}, offsets);
    words.begin = piece.end;
  }
}

// The words that may be pointers are copied side by side, to be scanned as one range.
void Marker::scan_fixed_layout(AddressRange object, KindId kind) {
  std::size_t count = 0;
  const auto flush = [&] {
    scan(AddressRange::of(picked_.data(), std::exchange(count, 0) * sizeof(Address)),
         Offsets::kRegistered);
  };
  const auto pick = [&](Address first, std::size_t stride, Address end) {
    std::size_t used = count;
    for (Address at = first; at < end; at += stride) {
      const Address word = cpu::racy_word_at(at);
      picked_[used] = word;
      used += word != 0 ? 1 : 0;
      if (used == picked_.size()) {
        count = std::exchange(used, 0);
        flush();
      }
    }
    count = used;
  };
  const auto pick_run = [&](AddressRange words) {
    if (words.size() > kChainObjectBytes) return scan(words, Offsets::kRegistered);
    pick(words.begin, sizeof(Address), words.end);
  };
  heap_.kinds().visit_pointers(object, kind, {pick_run, [](std::size_t, Address) {}, pick});
  flush();
}

// Turns work that no batch can take into work that one can.
void Marker::split(Work work) {
  const Space& space = heap_.space();
  const Address start = space.base() + work.offset();
  std::size_t bytes = work.bytes();
  if (bytes == 0) {
    const std::optional<Object> large = space.find_slot(start);
    if (!large) return;
    bytes = AddressRange{start, large->range().end}.size();
  }
  switch (heap_.kinds()[work.kind()].layout) {
    case Layout::kNoPointers:
      return;
    case Layout::kDynamic:
      SP_PREFETCH(pointer_to(start));
      if (!set_aside_.push_back(work)) overflowed_ = true;
      return;
    case Layout::kFixed:
      add_relaxed(scanned_bytes_, bytes);
      scan_fixed_layout({start, start + bytes}, work.kind());
      return;
    case Layout::kAnyWord:
      break;
  }
  // Halving leaves large pieces at the bottom of the stack, for other markers to take.
  if (bytes > Work::kMaxBytes) {
    bytes = Work::kMaxBytes / kPieceBytes * kPieceBytes;
    push(Work(work.offset() + bytes, 0, kNormalKind));
  }
  while (bytes > kPieceBytes) {
    const std::size_t lower = align_up(bytes / 2, kPieceBytes);
    push(Work(work.offset() + lower, (bytes - lower) / kGranuleBytes, kNormalKind));
    bytes = lower;
  }
  if (bytes != 0) push(Work(work.offset(), bytes / kGranuleBytes, kNormalKind));
}

void Marker::fill(Batch& batch) {
  const Address base = heap_.space().base();
  std::size_t count = 0;
  std::size_t bytes = 0;
  const Work* top = stack_.end();
  const Work* bottom = stack_.begin();
  for (std::size_t turn = 0; turn < kBatchObjects && top != bottom && bytes < kBatchBytes; ++turn) {
    const Work work = *--top;
    if (!work.is_plain(kPieceBytes)) [[unlikely]] {
      stack_.set_size(top - bottom);
      split(work);
      top = stack_.end();
      bottom = stack_.begin();
      continue;
    }
    const Address start = base + work.offset();
    SP_PREFETCH(pointer_to(start));
    SP_PREFETCH(pointer_to(start + std::min<std::size_t>(work.bytes(), 128) - 1));
    batch.ranges[count++] = {start, start + work.bytes()};
    bytes += work.bytes();
  }
  stack_.set_size(top - bottom);
  batch.count = count;
  add_relaxed(scanned_bytes_, bytes);
}

// Each step of a chain waits for the last, so this is written for latency. The usual link points
// to the start of an object in the same block; then the next load needs only the word, and the
// marks gather in a register. Every other pointer is left in offsets_, and this returns how many.
SP_NOINLINE SP_FLATTEN std::size_t Marker::follow_in_block(Work work) {
  const Space& space = heap_.space();
  const Address base = space.base();
  const std::size_t extent = space.extent();
  const std::size_t bytes = work.bytes();
  const std::size_t block = work.offset() / kBlockBytes;
  const BlockDescriptor entry = space.descriptor(block);
  // A piece of a larger object has no neighbours of its own shape.
  const Address home = entry.granules * kGranuleBytes == bytes ? space.start_of(block) : 0;
  std::size_t index = SIZE_MAX;  // Of the word of marks at hand.
  BitWord unmarked = 0;
  BitWord unmarked_at_first = 0;
  const auto marks_neighbour = [&](Address word) {
    const std::size_t slot = entry.slot_at(word - home);
    if (slot / kWordBits != index) [[unlikely]] {
      mark_slots(block, index, unmarked_at_first ^ unmarked);
      index = slot / kWordBits;
      unmarked = load_relaxed(space.unreached(block)[index]);
      if (role_ != Role::kAlone) unmarked &= ~load_relaxed(space.helper_marks(block)[index]);
      unmarked_at_first = unmarked;
    }
    if (slot * bytes != word - home || (unmarked >> slot % kWordBits & 1) == 0) return false;
    unmarked &= ~bit_in_word(slot);
    return true;
  };

  std::uint64_t* others = offsets_.data();
  std::size_t scanned = 0;
  for (Address next = base + work.offset(); next != 0; scanned += bytes) {
    Address at = std::exchange(next, 0);
    const Address end = at + bytes;
    const bool may_go_on = home != 0 && scanned + 2 * bytes <= kBatchWords * sizeof(Address);
    const auto follows = [&](Address word) {
      if (word - home >= kBlockBytes || next != 0 || !may_go_on) return false;
      if (!marks_neighbour(word)) return false;
      next = word;
      return true;
    };
    const auto take = [&](Address word) {
      if (word - base < extent && !follows(word)) *others++ = word - base;
    };
    do {
      take(cpu::racy_word_at(at));
      take(cpu::racy_word_at(at + sizeof(Address)));
      at += 2 * sizeof(Address);
    } while (at != end);
    // After a list's element comes the link that was passed over for it.
    if (next == 0 && others != offsets_.data() && follows(base + others[-1])) --others;
  }
  mark_slots(block, index, unmarked_at_first ^ unmarked);
  add_relaxed(scanned_bytes_, scanned);
  return others - offsets_.data();
}

void Marker::follow_chain() {
  const Sieve tables = sieve(Offsets::kRegistered);
  const std::size_t limit = scanned_bytes_ + kChainBytesPerStep;
  with_marking([&](auto mark) {
    while (!stack_.empty() && stack_.size() <= kChainDepth &&
           stack_.back().is_plain(kChainObjectBytes) && scanned_bytes_ < limit) {
      const std::size_t pointers = follow_in_block(stack_.pop_back());
      if (pointers > kFewPointers) {
        mark_offsets(pointers, Offsets::kRegistered);
        continue;
      }
      for (const std::uint64_t offset : std::span(offsets_).first(pointers)) {
        const auto target = tables.test<cpu::OneLane>(offset);
        const Work work(target.work);
        if (target.unmarked != 0 && mark(target.bit) && work.kind() != kAtomicKind) push(work);
      }
    }
  });
}

void Marker::trace_some() {
  Batch* ready = &batches_[0];
  Batch* arriving = &batches_[1];
  ready->count = 0;
  for (std::size_t turn = 0; turn < kBatchesPerStep; ++turn) {
    if (ready->count == 0) {
      if (!kNarrowAddresses && stack_.size() <= kChainDepth) follow_chain();
      if (stack_.empty()) return;
    }
    fill(*arriving);
    if (ready->count != 0) scan_ranges({ready->ranges.data(), ready->count}, Offsets::kRegistered);
    std::swap(ready, arriving);
  }
  if (ready->count != 0) scan_ranges({ready->ranges.data(), ready->count}, Offsets::kRegistered);
}

// Objects with a fixed layout are rescanned as if any word were a pointer. That may keep a little
// garbage until the next full collection, but a page can then be scanned on its own.
void Marker::rescan(AddressRange pages) {
  const Space& space = heap_.space();
  space.for_each_span_in(pages, [&](std::size_t head) {
    const BlockDescriptor entry = space.descriptor(head);
    const Layout layout = heap_.kinds()[entry.kind].layout;
    if (layout == Layout::kNoPointers || layout == Layout::kDynamic) return;
    const Address start = space.start_of(head);
    const std::size_t bytes = load_relaxed(space.span(head).object_bytes);
    const AddressRange part = pages.intersection(space.range_of_span(head));
    if (part.empty()) return;
    const std::size_t first = entry.is_small() ? entry.slot_at(part.begin - start) : 0;
    const std::size_t last = entry.is_small() ? entry.slot_at(part.end - 1 - start) : 0;
    for_each_run(
        first, last + 1, [&](std::size_t index) { return space.marked_word(head, index); },
        [&](std::size_t begin, std::size_t end) {
          const AddressRange run = part.intersection({start + begin * bytes, start + end * bytes});
          if (run.empty()) return;
          push(Work(run.begin - space.base(), run.size() / kGranuleBytes, kNormalKind));
        });
  });
}

}  // namespace stillpoint::gc
