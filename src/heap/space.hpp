// The heap's address range and the flat tables beside it.
//
// The range is chosen once, high and at random, and mapped piece by piece from the bottom, so it
// takes no address space that it does not use. Where something else got there first it has a
// hole. Each table has a fixed place and one entry per block, which makes "is this word a
// pointer?" a subtraction, a comparison and one descriptor. With 32-bit addresses the range is the
// whole address space: offsets wrap around its end, and what is not ours is one more hole.
//
// Every slot has two bits. `allocated` is set from the moment a thread claims the slot.
// `unreached` is set as well until a collection marks it, so one test rejects free and marked
// slots alike. Between collections, the unreached objects are exactly the young ones.
//
// Only the holder of the heap lock writes those two. Helper threads put their marks in a third
// bitmap, which is folded in when the marking ends. That spares every mark an atomic instruction,
// which would cost more than all the rest of it; at worst, two markers scan one object.
#pragma once

#include <stillpoint/compiler.h>
#include <stillpoint/address.hpp>
#include <stillpoint/memory.hpp>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bitmap.hpp"
#include "base/relaxed.hpp"
#include "heap/false_pointers.hpp"
#include "heap/huge_pages.hpp"
#include "heap/kinds.hpp"
#include "heap/size_classes.hpp"

namespace stillpoint::gc {

inline constexpr std::size_t kBlocksPerHugePage = kHugePageBytes / kBlockBytes;

// All zero for a block that is free or in a hole.
struct BlockDescriptor {
  std::uint16_t granules = 0;  // Of each slot; 0 in a large object.
  KindId kind = 0;
  std::uint8_t depth = 0;  // How many blocks of a small span come before this one.
  // Of the slot size. In a large object: one more than the number of blocks before this one.
  std::uint32_t reciprocal = 0;

  bool is_small() const { return granules != 0; }
  bool in_use() const { return reciprocal != 0; }
  std::size_t blocks_before() const { return is_small() ? depth : reciprocal - 1; }
  std::size_t slot_at(std::size_t offset_in_span) const {
    return static_cast<std::size_t>(std::uint64_t{reciprocal} * offset_in_span >> 32);
  }
};

// Kept for the first block of each span. Markers read `object_bytes`; the rest needs the lock.
struct Span {
  std::size_t object_bytes;
  std::uint32_t blocks;
  std::uint32_t next;  // In a list of spans; block 0 is never used, so 0 ends it.
  std::uint16_t slots;
  std::uint16_t used_slots;
  std::uint16_t old_slots;  // Those in use after the last collection.
  KindId kind;
  bool listed : 1;
  bool in_nursery : 1;  // Listed by a minor collection, so among the next to be allocated from.
};

struct Object {
  Address start;
  std::size_t bytes;
  std::size_t bit;  // Its place in the slot bitmaps.
  KindId kind;

  AddressRange range() const { return {start, start + bytes}; }
};

class Space {
 public:
  static constexpr auto kMaxBytes = static_cast<std::size_t>(
      kNarrowAddresses ? (std::uint64_t{1} << 32) - kHugePageBytes : std::uint64_t{1} << 40);
  static constexpr Address kLowestAddress = Address{16} << 20;  // Small integers are never in it.
  static constexpr std::size_t kWordsPerSpan = kMaxSlotsPerSpan / kWordBits;

  // Chooses the range. False if there is no room for one.
  bool place(PageAccess access);
  // Gives the heap and its tables back for good.
  void unmap();
  // Maps at least `bytes` more and returns the new memory, or an empty range.
  AddressRange grow(std::size_t bytes);
  // These free blocks are about to be used for the first time since they were mapped or discarded.
  void before_first_use(std::size_t first_block, std::size_t end_block, bool suits_huge_pages);
  // Gives back the memory of free blocks and of their table entries. True if they are now zero.
  bool discard(std::size_t first_block, std::size_t end_block);

  Address base() const { return base_; }
  AddressRange possible_range() const {
    if (kNarrowAddresses) return {kLowestAddress, kMaxBytes};
    return {base_, base_ + max_extent_};
  }
  // Acquire: the tables are mapped this far.
  std::size_t extent() const { return extent_.load(std::memory_order_acquire); }
  std::size_t block_count() const { return extent() / kBlockBytes; }
  // Everything mapped so far, without the holes, oldest first.
  const MappedVector<AddressRange>& pieces() const { return pieces_; }

  std::size_t block_at(Address address) const { return (address - base_) / kBlockBytes; }
  Address start_of(std::size_t block) const { return base_ + block * kBlockBytes; }
  AddressRange range_of_span(std::size_t head) const {
    return {start_of(head), start_of(head + span(head).blocks)};
  }

  // Acquire and release: a descriptor is written after its Span.
  BlockDescriptor descriptor(std::size_t block) const {
    return std::bit_cast<BlockDescriptor>(
        std::atomic_ref(descriptors_[block]).load(std::memory_order_acquire));
  }
  void set_descriptor(std::size_t block, BlockDescriptor descriptor) {
    std::atomic_ref(descriptors_[block])
        .store(std::bit_cast<std::uint64_t>(descriptor), std::memory_order_release);
  }
  // Takes any address.
  BlockDescriptor descriptor_at(Address address) const {
    const std::size_t offset = address - base_;
    if (offset >= extent()) [[unlikely]] {
      return {};
    }
    return descriptor(offset / kBlockBytes);
  }

  Span& span(std::size_t head) const { return spans_[head]; }
  const std::uint64_t* descriptor_table() const { return descriptors_; }
  BitWord* allocated(std::size_t head = 0) const { return allocated_ + head * kWordsPerSpan; }
  BitWord* unreached(std::size_t head = 0) const { return unreached_ + head * kWordsPerSpan; }
  BitWord* helper_marks(std::size_t head = 0) const { return helper_marks_ + head * kWordsPerSpan; }
  BitWord marked_word(std::size_t head, std::size_t index) const {
    return load_relaxed(allocated(head)[index]) &
           (~load_relaxed(unreached(head)[index]) | load_relaxed(helper_marks(head)[index]));
  }

  // The slot around an address whose block is in use.
  SP_ALWAYS_INLINE Object slot_in(BlockDescriptor block, Address address) const {
    const Address block_start = align_down(address, kBlockBytes);
    if (!block.is_small()) [[unlikely]] {
      const Address start = block_start - block.blocks_before() * kBlockBytes;
      const std::size_t head = block_at(start);
      return {start, load_relaxed(span(head).object_bytes), head * kMaxSlotsPerSpan, block.kind};
    }
    const Address start = block_start - block.depth * kBlockBytes;
    const std::size_t slot = block.slot_at(address - start);
    const std::size_t bytes = block.granules * kGranuleBytes;
    return {start + slot * bytes, bytes, (start - base_) / kGranuleBytes + slot, block.kind};
  }
  // The slot around any address, allocated or not.
  std::optional<Object> find_slot(Address address) const {
    const BlockDescriptor block = descriptor_at(address);
    if (!block.in_use()) return std::nullopt;
    return slot_in(block, address);
  }
  // The start of the object around any address, or 0.
  Address find_start(Address address) const {
    const BlockDescriptor block = descriptor_at(address);
    if (!block.in_use()) [[unlikely]] {
      return 0;
    }
    const Object slot = slot_in(block, address);
    return is_allocated(slot) ? slot.start : 0;
  }
  SP_ALWAYS_INLINE std::optional<Object> find_object(Address address) const {
    const BlockDescriptor block = descriptor_at(address);
    if (!block.in_use()) return std::nullopt;
    const Object slot = slot_in(block, address);
    if (!is_allocated(slot)) return std::nullopt;
    return slot;
  }

  bool is_allocated(const Object& slot) const { return test(allocated_, slot.bit); }
  bool is_unreached_bit(std::size_t bit) const { return test(unreached_, bit); }
  bool is_unreached(const Object& slot) const { return is_unreached_bit(slot.bit); }
  bool is_marked_by_helper(const Object& slot) const { return test(helper_marks_, slot.bit); }
  void set_reached(const Object& slot) {
    unreached_[slot.bit / kWordBits] &= ~bit_in_word(slot.bit);
  }
  // True once marking is over if `address` lies in an object that is about to be freed.
  bool is_unreached(Address address) const {
    const BlockDescriptor block = descriptor_at(address);
    return block.in_use() && is_unreached(slot_in(block, address));
  }

  FalsePointers& false_pointers() { return false_pointers_; }

  // Calls visit(head) for each span that overlaps `range`.
  void for_each_span_in(AddressRange range, auto visit) const {
    for (std::size_t block = block_at(range.begin); start_of(block) < range.end;) {
      const BlockDescriptor entry = descriptor(block);
      if (!entry.in_use()) {
        ++block;
        continue;
      }
      const std::size_t head = block - entry.blocks_before();
      visit(head);
      block = std::max(block + 1, head + load_relaxed(span(head).blocks));
    }
  }

  // Calls visit(Object) for each slot of a span whose bit is set in `word_at(index)`.
  void for_each_slot(std::size_t head, auto word_at, auto visit) const {
    const Span& info = span(head);
    for (std::size_t index = 0; index < words_for_bits(info.slots); ++index) {
      for (BitWord bits = word_at(index); bits != 0; bits &= bits - 1) {
        const std::size_t slot = index * kWordBits + std::countr_zero(bits);
        visit(Object{start_of(head) + slot * info.object_bytes, info.object_bytes,
                     head * kMaxSlotsPerSpan + slot, info.kind});
      }
    }
  }
  void for_each_marked(std::size_t head, auto visit) const {
    for_each_slot(head, [&](std::size_t index) { return marked_word(head, index); }, visit);
  }

 private:
  static constexpr std::size_t kTableCount = 5;

  struct Table {
    Address start;
    std::size_t bytes_per_block;
  };

  static bool test(const BitWord* bits, std::size_t bit) {
    return (load_relaxed(bits[bit / kWordBits]) & bit_in_word(bit)) != 0;
  }

  std::size_t table_bytes_for(std::size_t extent) const;
  void place_tables(Address start, std::size_t extent);
  std::array<Table, kTableCount> tables() const;
  bool extend_tables(std::size_t extent);
  AddressRange map_piece(std::size_t bytes, std::size_t from, std::size_t limit);

  Address base_ = 0;
  std::atomic<std::size_t> extent_ = 0;
  std::uint64_t* descriptors_ = nullptr;
  BitWord* unreached_ = nullptr;
  BitWord* allocated_ = nullptr;
  BitWord* helper_marks_ = nullptr;
  Span* spans_ = nullptr;
  std::size_t max_extent_ = 0;
  std::array<std::size_t, kTableCount> mapped_table_bytes_{};
  PageAccess access_ = PageAccess::kReadWrite;
  MappedVector<AddressRange> pieces_;
  HugePages huge_pages_;
  std::size_t first_untouched_block_ = 0;
  FalsePointers false_pointers_;
};

}  // namespace stillpoint::gc
