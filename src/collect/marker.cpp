#include "collect/marker.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>
#include <atomic>
#include <new>

namespace stillpoint::gc {
namespace {

constexpr std::size_t kBatchesPerStep = 24;
constexpr std::size_t kChainDepth = 3;  // A deeper stack is worth batching.
constexpr std::size_t kChainObjectBytes = 128;
constexpr std::size_t kChainObjectsPerStep = 512;

// The tables in local variables, where the marker's own stores cannot be taken to change them.
struct Tables {
  explicit Tables(const Space& space)
      : base(space.base()),
        extent(space.extent()),
        descriptors(space.descriptor_table()),
        unreached(space.unreached()) {}

  struct Target {
    Work work;
    std::size_t bit;
    std::size_t displacement;
  };

  // What an offset below `extent` points into. Outside any span: a bit that is never set.
  [[gnu::always_inline]] Target locate(std::size_t offset) const {
    const std::size_t block = offset / kBlockBytes;
    const auto entry = std::bit_cast<BlockDescriptor>(load_relaxed(descriptors[block]));
    if (!entry.is_small()) [[unlikely]] {
      const std::size_t head = entry.in_use() ? block - entry.blocks_before() : 0;
      return {{head * kBlockBytes, 0, entry.kind},
              head * kMaxSlotsPerSpan,
              offset - head * kBlockBytes};
    }
    const std::size_t span = (block - entry.depth) * kBlockBytes;
    const std::size_t slot = entry.slot_at(offset - span);
    const std::size_t start = span + slot * entry.granules * kGranuleBytes;
    return {{start, entry.granules, entry.kind}, span / kGranuleBytes + slot, offset - start};
  }

  BitWord is_unreached(std::size_t bit) const {
    return load_relaxed(unreached[bit / kWordBits]) >> (bit % kWordBits) & 1;
  }

  // True for the one caller that marks it. Relaxed: whoever scans the object learnt of it through
  // the program's own pointer, and what the program writes later is found on a written page.
  [[gnu::always_inline]] bool mark(std::size_t bit, bool shared) const {
    BitWord& word = unreached[bit / kWordBits];
    const BitWord mask = bit_in_word(bit);
    if (shared)
      return (std::atomic_ref(word).fetch_and(~mask, std::memory_order_relaxed) & mask) != 0;
    const BitWord before = word;
    word = before & ~mask;
    return (before & mask) != 0;
  }

  Address base;
  std::size_t extent;
  const std::uint64_t* descriptors;
  BitWord* unreached;
};

}  // namespace

Marker::Marker(Heap& heap, const Displacements& displacements)
    : heap_(heap), displacements_(displacements), filter_(cpu::word_filters().front()) {}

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
  push(Work(object.start - heap_.space().base(), granules, object.kind));
}

void Marker::mark(Address word, Offsets offsets) {
  const Tables tables(heap_.space());
  if (word - tables.base >= tables.extent) return;
  const Tables::Target target = tables.locate(word - tables.base);
  if ((tables.is_unreached(target.bit) & offset_test(offsets)(target.displacement)) != 0 &&
      tables.mark(target.bit, shared_) && target.work.kind() != kAtomicKind) {
    push(target.work);
  }
}

void Marker::scan_ranges(std::span<const AddressRange> ranges, Displacements::Test allowed) {
  const Tables tables(heap_.space());
  const Address* const offsets_end = filter_(ranges, tables.base, tables.extent, offsets_.data());

  Candidate* candidates_end = candidates_.data();
  for (const Address* offset = offsets_.data(); offset != offsets_end; ++offset) {
    const Tables::Target target = tables.locate(*offset);
    *candidates_end = {target.work, target.bit};
    candidates_end += tables.is_unreached(target.bit) & allowed(target.displacement);
  }

  make_room(kBatchWords + 1);
  Work* top = stack_.end();
  const bool shared = shared_;
  for (const Candidate* candidate = candidates_.data(); candidate != candidates_end; ++candidate) {
    const Work work = candidate->work;
    const bool marked = tables.mark(candidate->bit, shared);
    *top = work;
    top += static_cast<unsigned>(marked) & static_cast<unsigned>(work.kind() != kAtomicKind);
  }
  stack_.set_size(top - stack_.begin());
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
    scan_ranges({&piece, 1}, offset_test(offsets));
    words.begin = piece.end;
  }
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
      if (!set_aside_.push_back(work)) overflowed_ = true;
      return;
    case Layout::kFixed:
      add_relaxed(scanned_bytes_, bytes);
      heap_.kinds().visit_pointers({start, start + bytes}, work.kind(),
                                   {[&](AddressRange words) { scan(words, Offsets::kRegistered); },
                                    [](std::size_t, Address) {}});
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
    __builtin_prefetch(pointer_to(start));
    __builtin_prefetch(pointer_to(start + std::min<std::size_t>(work.bytes(), 128) - 1));
    batch.ranges[count++] = {start, start + work.bytes()};
    bytes += work.bytes();
  }
  stack_.set_size(top - bottom);
  batch.count = count;
  add_relaxed(scanned_bytes_, bytes);
}

void Marker::follow_chain() {
  const Tables tables(heap_.space());
  const Displacements::Test allowed = displacements_.test();
  const bool shared = shared_;
  Work* const bottom = stack_.begin();  // The first stack is far deeper than a chain gets.
  Work* top = stack_.end();
  std::size_t bytes = 0;
  for (std::size_t turn = 0; turn < kChainObjectsPerStep; ++turn) {
    if (top == bottom || top > bottom + kChainDepth || !top[-1].is_plain(kChainObjectBytes)) break;
    const Work work = *--top;
    const Address start = tables.base + work.offset();
    bytes += work.bytes();
    for (Address at = start; at != start + work.bytes(); at += sizeof(Address)) {
      const std::size_t offset = cpu::racy_word_at(at) - tables.base;
      if (offset >= tables.extent) continue;
      const Tables::Target target = tables.locate(offset);
      if ((tables.is_unreached(target.bit) & allowed(target.displacement)) != 0 &&
          tables.mark(target.bit, shared) && target.work.kind() != kAtomicKind) {
        *top++ = target.work;
      }
    }
  }
  stack_.set_size(top - bottom);
  add_relaxed(scanned_bytes_, bytes);
}

void Marker::trace_some() {
  const Displacements::Test allowed = displacements_.test();
  Batch* ready = &batches_[0];
  Batch* arriving = &batches_[1];
  ready->count = 0;
  for (std::size_t turn = 0; turn < kBatchesPerStep; ++turn) {
    if (ready->count == 0) {
      if (stack_.size() <= kChainDepth) follow_chain();
      if (stack_.empty()) return;
    }
    fill(*arriving);
    if (ready->count != 0) scan_ranges({ready->ranges.data(), ready->count}, allowed);
    std::swap(ready, arriving);
  }
  if (ready->count != 0) scan_ranges({ready->ranges.data(), ready->count}, allowed);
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
