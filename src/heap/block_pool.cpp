#include "heap/block_pool.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>

namespace stillpoint::gc {
namespace {

// Blocks that are passed over cost only address space, but that is short too.
constexpr std::size_t kDetourBlocks = blocks_for(std::size_t{128} << 20);
constexpr std::size_t kDetourPerUsedBlock = 4;
constexpr std::size_t kNoDetourPast = blocks_for(std::size_t{1} << 30);

}  // namespace

std::optional<std::size_t> BlockPool::find_run(std::size_t count) {
  if (lowest_returned_ != SIZE_MAX) {
    // A returned block may have lengthened a run that starts a little before it.
    for (std::size_t i = 0; i < kHintedLengths; ++i) {
      search_from_[i] = std::min(search_from_[i], lowest_returned_ - std::min(lowest_returned_, i));
    }
    lowest_returned_ = SIZE_MAX;
  }
  const std::size_t hinted = std::min(count, kHintedLengths);
  std::size_t& hint = search_from_[hinted - 1];
  hint = first_fit(hint, hinted);
  const std::size_t first = count == hinted ? hint : first_fit(hint, count);
  return count <= free_.size() - first ? std::optional(first) : std::nullopt;
}

// If there is no such run: where one could start once the pool has grown.
std::size_t BlockPool::first_fit(std::size_t from, std::size_t count) const {
  const std::size_t limit = free_.size();
  std::size_t first = free_.find_set(from, limit);
  while (count <= limit - first) {
    const std::size_t end = free_.find_clear(first, first + count);
    if (end == first + count) break;
    first = free_.find_set(end, limit);
  }
  return first;
}

bool BlockPool::grow(std::size_t count) {
  if (count > space_.possible_range().size() / kBlockBytes) return false;
  const AddressRange piece = space_.grow(count * kBlockBytes);
  if (piece.empty()) return false;
  // Block 0 stays unused, so that the base address, which is held in many places, pins nothing.
  const std::size_t first = std::max<std::size_t>(space_.block_at(piece.begin), 1);
  const std::size_t end = space_.block_at(piece.end);
  if (!resident_.grow_to(end) || !free_.grow_to(end)) return false;
  free_.set(first, end);
  lowest_returned_ = std::min(lowest_returned_, first);
  mapped_blocks_ += end - first;
  return true;
}

bool BlockPool::map_at_least(std::size_t bytes) {
  return blocks_for(bytes) <= mapped_blocks_ || grow(blocks_for(bytes) - mapped_blocks_);
}

std::optional<BlockRun> BlockPool::take(std::size_t count, std::size_t resident_limit,
                                        Density density) {
  std::optional<std::size_t> first = find_run(count);
  if (!first) {
    std::size_t free_at_top = 0;
    while (free_at_top < free_.size() && free_.test(free_.size() - 1 - free_at_top)) ++free_at_top;
    const std::size_t may_add =
        std::max(resident_limit / kBlockBytes, resident_blocks_) - resident_blocks_;
    // The second try is for a new piece that does not join the top.
    for (const std::size_t missing : {count - free_at_top, count}) {
      if (first || missing > may_add || !grow(missing)) break;
      first = find_run(count);
    }
  }
  return first ? take_at(*first, count, resident_limit, density) : std::nullopt;
}

// Looks past the top of the pool as well, and maps what it finds there.
std::optional<std::size_t> BlockPool::find_unaimed_run(std::size_t count) {
  const std::size_t may_map =
      std::min(kNoDetourPast, kDetourBlocks + kDetourPerUsedBlock * used_blocks_);
  const std::size_t top = free_.size();
  const std::size_t limit =
      std::min(top + may_map - std::min(may_map, mapped_blocks_), Space::kMaxBytes / kBlockBytes);
  const auto will_do = [&](std::size_t block) {
    return (block >= top || free_.test(block)) && space_.false_pointers().cells_hit(block) == 0;
  };
  for (std::size_t first = 1; count <= limit - first;) {
    // From the far end, so that one miss rules out as many places as it can.
    std::size_t good_from = first + count;
    while (good_from > first && will_do(good_from - 1)) --good_from;
    if (good_from != first) {
      first = good_from < top ? free_.find_set(good_from, top) : good_from;
      continue;
    }
    const std::size_t end = first + count;
    if (end > top && !grow(end - top)) break;
    if (end <= free_.size() && free_.find_clear(first, end) == end) return first;
    break;
  }
  return std::nullopt;
}

std::optional<BlockRun> BlockPool::take_unaimed_at(std::size_t count, std::size_t resident_limit,
                                                   Density density) {
  const std::optional<std::size_t> first =
      kNarrowAddresses ? find_unaimed_run(count) : std::nullopt;
  if (!first) return take(count, resident_limit, density);
  // A huge page would make the blocks that were passed over resident.
  return take_at(*first, count, resident_limit,
                 first == find_run(count) ? density : Density::kUnknown);
}

std::optional<BlockRun> BlockPool::take_at(std::size_t first, std::size_t count,
                                           std::size_t resident_limit, Density density) {
  const std::size_t end = first + count;
  if (end > free_.size() || free_.find_clear(first, end) != end) return std::nullopt;
  BlockRun run{first, count};
  if (resident_.find_clear(first, end) != end) {
    const std::size_t fresh = count - resident_.count(first, end);
    if (resident_blocks_ + fresh > resident_limit / kBlockBytes) return std::nullopt;
    while (run.stale_blocks > 0 && !resident_.test(first + run.stale_blocks - 1)) {
      --run.stale_blocks;
    }
    space_.before_first_use(first, end, density == Density::kDense);
    resident_.set(first, end);
    add_relaxed(resident_blocks_, fresh);
    store_relaxed(peak_blocks_, std::max(peak_blocks_, resident_blocks_));
  }
  free_.clear(first, end);
  add_relaxed(used_blocks_, count);
  return run;
}

void BlockPool::give_back(std::size_t first, std::size_t count) {
  free_.set(first, first + count);
  lowest_returned_ = std::min(lowest_returned_, first);
  add_relaxed(used_blocks_, -count);
}

void BlockPool::release_down_to(std::size_t resident_bytes) {
  const std::size_t keep = std::max(blocks_for(resident_bytes), used_blocks_);
  const std::size_t blocks_per_page = blocks_for(page_size());
  const auto idle = [&](std::size_t block) { return free_.test(block) && resident_.test(block); };
  for (std::size_t end = free_.size(); end > 0 && resident_blocks_ > keep;) {
    std::size_t first = end;
    while (first > 0 && end - first < resident_blocks_ - keep && idle(first - 1)) --first;
    const std::size_t low = align_up(first, blocks_per_page);
    const std::size_t high = align_down(end, blocks_per_page);
    if (low < high && space_.discard(low, high)) {
      resident_.clear(low, high);
      add_relaxed(resident_blocks_, low - high);
    }
    end = first == end ? end - 1 : first;
  }
}

}  // namespace stillpoint::gc
