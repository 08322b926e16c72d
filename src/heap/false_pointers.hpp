// Where words that only look like pointers aim, so that nothing is put there for them to keep.
//
// With 32-bit addresses one random integer in a few hundred falls inside the heap. A word that
// points at no object while it is being scanned is certainly no pointer, so the markers note it
// and the allocator steers around it. A note lasts until the end of the next full collection.
// This only ever changes where an object goes, never whether it is kept.
#pragma once

#include <stillpoint/address.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/relaxed.hpp"
#include "heap/size_classes.hpp"

namespace stillpoint::gc {

// The heap cannot have a stretch of such an address space to itself, nor hide from integers in it.
inline constexpr bool kNarrowAddresses = sizeof(Address) == 4;

// Takes offsets from the heap's base, mapped or not. Only for narrow addresses.
class FalsePointers {
 public:
  using Cells = std::uint32_t;  // A bit for each cell of a block.
  static constexpr std::size_t kCellBytes = kBlockBytes / 32;

  // False without memory.
  bool prepare();

  // From any marker. Relaxed: a note that is seen late costs memory, and nothing else.
  void note(std::size_t offset) {
    const std::size_t block = offset / kBlockBytes;
    const Cells cell = Cells{1} << (offset % kBlockBytes / kCellBytes);
    if ((load_relaxed(notes_[block].newer) & cell) != 0) return;
    std::atomic_ref(notes_[block].newer).fetch_or(cell, std::memory_order_relaxed);
    store_relaxed(group_has_notes_[block / kBlocksPerGroup], true);
  }
  // As a full collection begins, while nothing marks.
  void age();

  Cells cells_hit(std::size_t block) const {
    if (!load_relaxed(group_has_notes_[block / kBlocksPerGroup])) return 0;
    return load_relaxed(notes_[block].newer) | notes_[block].older;
  }

 private:
  struct Notes {
    Cells newer;
    Cells older;
  };

  static constexpr std::size_t kBlocks = (std::uint64_t{1} << 32) / kBlockBytes;
  static constexpr std::size_t kBlocksPerGroup = 4096 / sizeof(Notes);

  Notes* notes_ = nullptr;
  // Leaves most pages of the table untouched.
  std::array<bool, kBlocks / kBlocksPerGroup> group_has_notes_{};
};

}  // namespace stillpoint::gc
