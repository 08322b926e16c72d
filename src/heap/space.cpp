#include "heap/space.hpp"

#include <stillpoint/system.hpp>

#include <algorithm>

namespace stillpoint::gc {
namespace {

constexpr std::size_t kSlotBitmapBytes = Space::kWordsPerSpan * sizeof(BitWord);

// Small programs stay small: only what lies beyond this gets huge pages.
constexpr std::size_t kSmallPagesBytes = 2 * kHugePageBytes;

// Under an address-space limit, this much of it is left to malloc, stacks and the marker.
bool leaves_room_for_others(std::size_t limit, std::size_t piece_bytes) {
  const std::size_t wanted = piece_bytes + limit / 16;
  void* probe = map_pages(wanted);
  if (probe != nullptr) unmap_pages(probe, wanted);
  return probe != nullptr;
}

}  // namespace

bool Space::place(PageAccess access) {
  const auto wanted = static_cast<std::size_t>(std::min<std::uint64_t>(kMaxBytes, SIZE_MAX / 2));
  AddressRange vacant = find_vacant_range(wanted);
  if (vacant.empty()) return false;
  // The tables go at the bottom, which the system's own mappings reach last.
  const auto take_table = [&, blocks = vacant.size() / kBlockBytes](std::size_t bytes_per_block) {
    const Address start = vacant.begin;
    vacant.begin += align_up(blocks * bytes_per_block, kHugePageBytes);
    return start;
  };
  descriptors_ = pointer_to<std::uint64_t>(take_table(sizeof(BlockDescriptor)));
  unreached_ = pointer_to<BitWord>(take_table(kSlotBitmapBytes));
  allocated_ = pointer_to<BitWord>(take_table(kSlotBitmapBytes));
  helper_marks_ = pointer_to<BitWord>(take_table(kSlotBitmapBytes));
  spans_ = pointer_to<Span>(take_table(sizeof(Span)));
  base_ = vacant.begin;
  untouched_from_ = base_ + kSmallPagesBytes;
  max_extent_ = vacant.size();
  access_ = access;
  return !vacant.empty();
}

std::array<Space::Table, Space::kTableCount> Space::tables() const {
  return {{{address_of(descriptors_), sizeof(BlockDescriptor)},
           {address_of(unreached_), kSlotBitmapBytes},
           {address_of(allocated_), kSlotBitmapBytes},
           {address_of(helper_marks_), kSlotBitmapBytes},
           {address_of(spans_), sizeof(Span)}}};
}

bool Space::extend_tables(std::size_t extent) {
  std::size_t* mapped = mapped_table_bytes_.data();
  for (const Table& table : tables()) {
    const std::size_t needed = align_up(extent / kBlockBytes * table.bytes_per_block, page_size());
    if (needed > *mapped) {
      const AddressRange more{table.start + *mapped, table.start + needed};
      if (map_pages_at(more) != Placement::kMapped) return false;
      if (needed > kHugePageBytes) prefer_huge_pages(more);
      *mapped = needed;
    }
    ++mapped;
  }
  return true;
}

AddressRange Space::map_piece(std::size_t bytes) {
  // Each miss doubles the hole, so a foreign mapping of any size is soon passed.
  std::size_t start = extent();
  for (std::size_t skip = kHugePageBytes; start < max_extent_ && bytes <= max_extent_ - start;
       start += skip, skip *= 2) {
    const AddressRange piece{base_ + start, base_ + start + bytes};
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
  AddressRange piece;
  if (const std::optional<std::size_t> limit = address_space_limit()) {
    if (!pieces_.empty() && !leaves_room_for_others(*limit, bytes)) return {};
  } else {
    const std::size_t ample = std::max(kSmallPagesBytes, align_up(extent() / 2, kHugePageBytes));
    if (ample > bytes) piece = map_piece(ample);
  }
  if (piece.empty()) piece = map_piece(bytes);
  if (piece.empty()) return {};

  if (!pieces_.empty() && pieces_.back().end == piece.begin) {
    pieces_.back().end = piece.end;
  } else {
    static_cast<void>(pieces_.push_back(piece));  // Reserved above.
  }
  extent_.store(piece.end - base_, std::memory_order_release);
  return piece;
}

void Space::before_first_use(std::size_t first_block, std::size_t end_block,
                             bool suits_huge_pages) {
  const AddressRange fresh{
      std::max(untouched_from_, align_down(start_of(first_block), kHugePageBytes)),
      align_up(start_of(end_block), kHugePageBytes)};
  if (fresh.empty()) return;
  untouched_from_ = fresh.end;
  if (suits_huge_pages) huge_pages_.prepare(fresh);
}

bool Space::discard(std::size_t first_block, std::size_t end_block) {
  const std::size_t page = page_size();
  for (const Table& table : tables()) {
    const AddressRange entries{align_up(table.start + first_block * table.bytes_per_block, page),
                               align_down(table.start + end_block * table.bytes_per_block, page)};
    if (!entries.empty()) discard_pages(entries);
  }
  return discard_pages({start_of(first_block), start_of(end_block)});
}

}  // namespace stillpoint::gc
