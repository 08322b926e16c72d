#include "heap/space.hpp"

#include <stillpoint/system.hpp>

#include <algorithm>
#include <utility>

namespace stillpoint::gc {
namespace {

constexpr std::size_t kSlotBitmapBytes = Space::kWordsPerSpan * sizeof(BitWord);

// Small programs stay small: only what lies beyond this gets huge pages.
constexpr std::size_t kSmallPagesBytes = 2 * kHugePageBytes;

// A narrow heap begins where it can grow this far before its first hole.
constexpr std::size_t kNarrowHeadStart = std::size_t{256} << 20;

std::optional<std::size_t> address_space_at_hand() {
  const std::optional<std::size_t> limit = address_space_limit();
  return kNarrowAddresses ? limit.value_or(std::size_t{1} << 31) : limit;
}

// Where address space is short, this much of it is left to malloc, stacks and the marker.
bool leaves_room_for_others(std::size_t limit) {
  // A limit on data counts only pages that can be written.
  void* probe = address_space_limit() ? map_pages(limit / 16) : reserve_pages(limit / 16);
  if (probe != nullptr) unmap_pages(probe, limit / 16);
  return probe != nullptr;
}

std::size_t room_for(std::size_t extent, std::size_t bytes_per_block) {
  return align_up(extent / kBlockBytes * bytes_per_block, kHugePageBytes);
}

}  // namespace

// The room that the tables of a heap of this size take, one after the other.
std::size_t Space::table_bytes_for(std::size_t extent) const {
  std::size_t total = 0;
  for (const Table& table : tables()) total += room_for(extent, table.bytes_per_block);
  return total;
}

void Space::place_tables(Address start, std::size_t extent) {
  const auto take_table = [&](std::size_t bytes_per_block) {
    return std::exchange(start, start + room_for(extent, bytes_per_block));
  };
  descriptors_ = pointer_to<std::uint64_t>(take_table(sizeof(BlockDescriptor)));
  unreached_ = pointer_to<BitWord>(take_table(kSlotBitmapBytes));
  allocated_ = pointer_to<BitWord>(take_table(kSlotBitmapBytes));
  helper_marks_ = pointer_to<BitWord>(take_table(kSlotBitmapBytes));
  spans_ = pointer_to<Span>(take_table(sizeof(Span)));
}

bool Space::place(PageAccess access) {
  access_ = access;
  first_untouched_block_ = kSmallPagesBytes / kBlockBytes;
  if constexpr (kNarrowAddresses) {
    // No place would stay vacant for the tables, so theirs is reserved.
    void* reserved = reserve_pages(table_bytes_for(kMaxBytes));
    if (reserved == nullptr || !false_pointers_.prepare()) return false;
    place_tables(address_of(reserved), kMaxBytes);
    base_ = find_vacant_range(kNarrowHeadStart).begin;
    max_extent_ = kMaxBytes;
  } else {
    // The tables go at the bottom, which the system's own mappings reach last.
    const AddressRange vacant = find_vacant_range(kMaxBytes);
    if (vacant.empty()) return false;
    place_tables(vacant.begin, vacant.size());
    base_ = vacant.begin + table_bytes_for(vacant.size());
    max_extent_ = AddressRange{base_, vacant.end}.size();
  }
  return max_extent_ != 0;
}

std::array<Space::Table, Space::kTableCount> Space::tables() const {
  return {{{address_of(descriptors_), sizeof(BlockDescriptor)},
           {address_of(unreached_), kSlotBitmapBytes},
           {address_of(allocated_), kSlotBitmapBytes},
           {address_of(helper_marks_), kSlotBitmapBytes},
           {address_of(spans_), sizeof(Span)}}};
}

void Space::unmap() {
  for (const AddressRange piece : pieces_) unmap_pages(pointer_to(piece.begin), piece.size());
  if constexpr (kNarrowAddresses) {
    unmap_pages(descriptors_, table_bytes_for(kMaxBytes));
  } else {
    const std::size_t* mapped = mapped_table_bytes_.data();
    for (const Table& table : tables()) unmap_pages(pointer_to(table.start), *mapped++);
  }
}

bool Space::extend_tables(std::size_t extent) {
  std::size_t* mapped = mapped_table_bytes_.data();
  for (const Table& table : tables()) {
    const std::size_t needed = align_up(extent / kBlockBytes * table.bytes_per_block, page_size());
    if (needed > *mapped) {
      const AddressRange more{table.start + *mapped, table.start + needed};
      if (kNarrowAddresses ? !commit_pages(more) : map_pages_at(more) != Placement::kMapped) {
        return false;
      }
      if (needed > kHugePageBytes) prefer_huge_pages(more);
      *mapped = needed;
    }
    ++mapped;
  }
  return true;
}

// At the first offset in [from, limit) that will do.
AddressRange Space::map_piece(std::size_t bytes, std::size_t from, std::size_t limit) {
  // With room to spare each miss doubles the hole, so a foreign mapping of any size is soon passed.
  for (std::size_t start = from, skip = kHugePageBytes;
       start < limit && bytes <= max_extent_ - start;
       start += skip, skip *= kNarrowAddresses ? 1 : 2) {
    const AddressRange piece{base_ + start, base_ + start + bytes};
    if (piece.empty() || !possible_range().contains(piece)) continue;
    const Placement placement = map_pages_at(piece, access_);
    if (placement == Placement::kOccupied) continue;
    if (placement == Placement::kNoMemory) break;
    if (extend_tables(start + bytes)) return piece;
    unmap_pages(pointer_to(piece.begin), bytes);
    break;
  }
  return {};
}

AddressRange Space::grow(std::size_t bytes) {
  if (bytes > max_extent_ || !pieces_.reserve(pieces_.size() + 1)) return {};
  bytes = align_up(bytes, kHugePageBytes);
  const std::optional<std::size_t> limit = address_space_at_hand();
  const std::size_t ample = std::max(kSmallPagesBytes, align_up(extent() / 2, kHugePageBytes));
  AddressRange piece;
  if (!limit && ample > bytes) piece = map_piece(ample, extent(), max_extent_);
  if (piece.empty()) piece = map_piece(bytes, extent(), max_extent_);
  if (piece.empty()) piece = map_piece(bytes, 0, extent());  // A hole may have room by now.
  if (piece.empty()) return {};
  if (limit && !pieces_.empty() && !leaves_room_for_others(*limit)) {
    unmap_pages(pointer_to(piece.begin), piece.size());
    return {};
  }

  if (!pieces_.empty() && pieces_.back().end == piece.begin) {
    pieces_.back().end = piece.end;
  } else {
    static_cast<void>(pieces_.push_back(piece));  // Reserved above.
  }
  extent_.store(std::max<std::size_t>(extent(), piece.end - base_), std::memory_order_release);
  return piece;
}

void Space::before_first_use(std::size_t first_block, std::size_t end_block,
                             bool suits_huge_pages) {
  first_block = std::max(first_untouched_block_, align_down(first_block, kBlocksPerHugePage));
  end_block = align_up(end_block, kBlocksPerHugePage);
  if (first_block >= end_block) return;
  first_untouched_block_ = end_block;
  if (suits_huge_pages) huge_pages_.prepare({start_of(first_block), start_of(end_block)});
}

bool Space::discard(std::size_t first_block, std::size_t end_block) {
  const std::size_t page = page_size();
  for (const Table& table : tables()) {
    const AddressRange entries{align_up(table.start + first_block * table.bytes_per_block, page),
                               align_down(table.start + end_block * table.bytes_per_block, page)};
    if (!entries.empty()) trim_pages(entries);
  }
  return discard_pages({start_of(first_block), start_of(end_block)});
}

}  // namespace stillpoint::gc
