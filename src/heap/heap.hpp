// Spans: handing out their slots, and taking back what a collection left unreached.
//
// Nothing is swept. Reclaiming touches only the slot bitmaps; a slot's memory is next touched
// by the thread that claims it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bitmap.hpp"
#include "heap/block_pool.hpp"
#include "heap/kinds.hpp"
#include "heap/size_classes.hpp"
#include "heap/space.hpp"

namespace stillpoint::gc {

// Which objects a collection may free.
enum class Scope : std::uint8_t { kYoung, kAll };

using SlotBits = std::array<BitWord, Space::kWordsPerSpan>;

// Slots of one span that now belong to one thread.
struct Claim {
  AddressRange span;
  std::size_t count;
  bool zeroed;
  SlotBits slots;
};

struct LargeBlock {
  AddressRange memory;
  std::size_t stale_bytes;  // Everything after this many is zero.
};

struct Reclaimed {
  std::size_t bytes = 0;
  // From the spans that held only young objects: a sample of how many of those survive.
  std::size_t sampled_young_bytes = 0;
  std::size_t sampled_surviving_bytes = 0;
  // Survivors with pointers, in spans where this left holes for the allocator to fill.
  std::size_t traced_beside_holes = 0;

  std::optional<double> young_survival(std::size_t young_bytes) const {
    if (sampled_young_bytes <= young_bytes / 8) return std::nullopt;
    return static_cast<double>(sampled_surviving_bytes) / static_cast<double>(sampled_young_bytes);
  }
};

// Needs the heap lock, except for space(), kinds() and the byte counts.
class Heap {
 public:
  Space& space() { return space_; }
  const Space& space() const { return space_; }
  KindTable& kinds() { return kinds_; }
  const KindTable& kinds() const { return kinds_; }
  BlockPool& pool() { return pool_; }
  const BlockPool& pool() const { return pool_; }

  // These fail rather than make more than `resident_limit` bytes resident.
  bool claim_slots(KindId kind, std::size_t size_class, std::size_t max_slots,
                   std::size_t resident_limit, Claim& claim);
  std::optional<LargeBlock> claim_large(KindId kind, std::size_t bytes, std::size_t resident_limit);
  // Lengthens a large object where it is, and returns the added part.
  std::optional<LargeBlock> extend_large(const Object& object, std::size_t bytes,
                                         std::size_t resident_limit);
  void free_large(const Object& object);

  // While markers run beside the program, no span may change its meaning under them: the spans of
  // large objects that are freed wait until this is switched off.
  void hold_spans(bool hold);
  bool has_held_spans() const { return held_spans_ != 0; }

  // Makes every collectable object young, as a full collection begins.
  void unmark_all();
  // While no helper marks.
  void adopt_helper_marks(Scope scope);
  // Frees the unreached objects. The rest become old.
  Reclaimed reclaim(Scope scope);

  // For `count` slots from `first` that a thread has claimed but not handed out. Sparing them
  // before a reclaim and renewing them after it keeps them claimed, and young.
  void spare(const Object& first, std::size_t count);
  void renew(const Object& first, std::size_t count);
  // Has the next full reclaim free them, even if their kind is uncollectable.
  void abandon(const Object& first, std::size_t count);

  // Bitmaps of the first blocks of spans.
  const Bitmap& spans() const { return spans_; }
  const Bitmap& recent_spans() const { return recent_spans_; }
  const Bitmap& spans_in(Scope scope) const {
    return scope == Scope::kAll ? spans_ : recent_spans_;
  }
  const Bitmap& root_spans() const { return root_spans_; }  // Uncollectable, with pointers.
  const Bitmap& dynamic_spans() const { return dynamic_spans_; }

  // In claimed slots, whether or not the program has them yet.
  std::size_t occupied_bytes(KindId kind) const { return load_relaxed(occupied_[kind]); }
  std::size_t occupied_bytes() const;
  std::size_t occupied_bytes(Layout layout) const;
  std::size_t traced_bytes() const {
    return occupied_bytes() - occupied_bytes(Layout::kNoPointers);
  }
  std::size_t claimed_bytes_ever() const { return load_relaxed(claimed_ever_); }
  std::size_t large_bytes_ever_freed() const { return load_relaxed(large_freed_ever_); }

 private:
  std::optional<BlockRun> open_span(KindId kind, std::size_t object_bytes,
                                    std::size_t resident_limit);
  void claim_from(std::uint32_t& list, std::size_t max_slots, bool avoids_false_pointers,
                  Claim& claim);
  std::size_t leave_out_aimed_at(std::size_t head, SlotBits& slots);
  void close_span(std::size_t head);
  void close_freed_span(std::size_t head);
  void describe_large(std::size_t head, std::size_t from_block);
  void count_claimed(KindId kind, std::size_t bytes);
  void reclaim_span(std::size_t head, Scope scope, Reclaimed& reclaimed);

  Space space_;
  KindTable kinds_;
  BlockPool pool_{space_};
  Bitmap spans_;
  Bitmap recent_spans_;  // Those that may hold young objects.
  Bitmap spared_spans_;
  Bitmap root_spans_;
  Bitmap dynamic_spans_;
  // Lists of spans with slots to spare. Only the first of a list can be recent.
  std::array<std::array<std::uint32_t, kClassCount>, kMaxKinds> available_{};
  bool holds_spans_ = false;
  std::uint32_t held_spans_ = 0;
  std::array<std::size_t, kMaxKinds> occupied_{};
  std::size_t claimed_ever_ = 0;
  std::size_t large_freed_ever_ = 0;
};

}  // namespace stillpoint::gc
