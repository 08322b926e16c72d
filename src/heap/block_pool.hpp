// The free blocks. Runs are handed out lowest first, which keeps the heap compact and leaves the
// top of it free to be given back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bitmap.hpp"
#include "heap/space.hpp"

namespace stillpoint::gc {

// Whether most pages of a run are sure to be touched. A program may use little of a large buffer.
enum class Density : std::uint8_t { kDense, kUnknown };

struct BlockRun {
  std::size_t first;
  std::size_t stale_blocks;  // All blocks after this many are known to be zero.
};

// Needs the heap lock, except to read the byte counts.
class BlockPool {
 public:
  constexpr explicit BlockPool(Space& space) : space_(space) {}

  // These fail rather than make more than `resident_limit` bytes resident.
  std::optional<BlockRun> take(std::size_t count, std::size_t resident_limit,
                               Density density = Density::kDense);
  // The same, but if it can be had, a run that no known false pointer aims at.
  std::optional<BlockRun> take_unaimed_at(std::size_t count, std::size_t resident_limit,
                                          Density density);
  std::optional<BlockRun> take_at(std::size_t first, std::size_t count, std::size_t resident_limit,
                                  Density density);
  void give_back(std::size_t first, std::size_t count);

  // Maps memory, without touching it, until the pool has seen `bytes` in all.
  bool map_at_least(std::size_t bytes);
  // Returns free blocks to the system, highest first, until only `resident_bytes` remain.
  void release_down_to(std::size_t resident_bytes);

  const Bitmap& free_blocks() const { return free_; }
  std::size_t used_bytes() const { return load_relaxed(used_blocks_) * kBlockBytes; }
  // Blocks that have been used since they were last given back to the system.
  std::size_t resident_bytes() const { return load_relaxed(resident_blocks_) * kBlockBytes; }
  std::size_t peak_resident_bytes() const { return load_relaxed(peak_blocks_) * kBlockBytes; }

 private:
  static constexpr std::size_t kHintedLengths = 64;

  std::optional<std::size_t> find_run(std::size_t count);
  std::size_t first_fit(std::size_t from, std::size_t count) const;
  std::optional<std::size_t> find_unaimed_run(std::size_t count);
  bool grow(std::size_t count);

  Space& space_;
  Bitmap free_;
  Bitmap resident_;
  // No free run of i + 1 blocks starts below search_from_[i], so searches need not repeat.
  std::array<std::size_t, kHintedLengths> search_from_{};
  std::size_t lowest_returned_ = SIZE_MAX;  // Not yet reflected in search_from_.
  std::size_t mapped_blocks_ = 0;
  std::size_t used_blocks_ = 0;
  std::size_t resident_blocks_ = 0;
  std::size_t peak_blocks_ = 0;
};

}  // namespace stillpoint::gc
