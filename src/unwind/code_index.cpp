#include "unwind/code_index.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>
#include <bit>

namespace stillpoint {
namespace {

// Class 0 is for nodes. Entries come in whole cache lines up to 1 KiB, then in powers of two.
constexpr unsigned kNodeClass = 0;
constexpr std::size_t kStep = 64;
constexpr unsigned kSteppedClasses = 15;
constexpr std::size_t kLargestStepped = (kSteppedClasses + 1) * kStep;

constexpr std::size_t kChunkBytes = 256 << 10;
constexpr std::size_t kHugePageBytes = 2 << 20;
constexpr std::size_t kBatchBytes = 32 << 10;

constexpr unsigned entry_class(std::size_t bytes) {
  if (bytes <= kLargestStepped) return (bytes - 1) / kStep;
  return kSteppedClasses + std::bit_width((bytes - 1) / kLargestStepped);
}

constexpr std::size_t entry_bytes(unsigned size_class) {
  if (size_class <= kSteppedClasses) return (size_class + 1) * kStep;
  return kLargestStepped << (size_class - kSteppedClasses);
}

// The link, in a last-level list, at which an entry that begins at `begin` stands or belongs.
Published<Address>& link_for(Published<Address>& head, Address begin) {
  Published<Address>* link = &head;
  for (;;) {
    auto* entry = pointer_to<CodeEntry>(link->get());
    if (entry == nullptr || entry->begin.get() <= begin) return *link;
    link = &entry->next;
  }
}

}  // namespace

// Visits the node's slots that `range` touches, until `visit` returns false.
bool CodeIndex::for_each_child(Address node, unsigned bits, std::uint64_t base, AddressRange range,
                               auto visit) {
  Node& parent = *pointer_to<Node>(node - kNodeTag);
  bits -= kNodeBits;
  const std::uint64_t first = (std::max<std::uint64_t>(range.begin, base) - base) >> bits;
  const std::uint64_t last = std::min<std::uint64_t>((range.end - 1 - base) >> bits, kSlots - 1);
  for (std::uint64_t index = first; index <= last; ++index) {
    Slot& slot = parent.slots[index];
    parent.used -= slot.get() != 0;
    const bool go_on = visit(slot, bits, base + (index << bits));
    parent.used += slot.get() != 0;
    if (!go_on) return false;
  }
  return true;
}

bool CodeIndex::overlaps(const Slot& slot, unsigned bits, std::uint64_t base, AddressRange range) {
  if ((slot.get() & kNodeTag) != 0) {
    return !for_each_child(slot.get(), bits, base, range, [&](Slot& child, auto... span) {
      return !overlaps(child, span..., range);
    });
  }
  for (auto* entry = pointer_to<CodeEntry>(slot.get()); entry != nullptr;
       entry = pointer_to<CodeEntry>(entry->next.get())) {
    if (entry->begin.get() < range.end) return entry->end.get() > range.begin;
  }
  return false;
}

bool CodeIndex::insert(Slot& slot, unsigned bits, std::uint64_t base, CodeEntry& entry) {
  const AddressRange range = entry.range();
  const bool covers_slot = range.begin <= base && base + (std::uint64_t{1} << bits) <= range.end;
  if (covers_slot || bits == kLeafBits) {
    Slot& link = link_for(slot, range.begin);
    if (range.begin >= base) entry.next.set(link.get());
    link.set(address_of(&entry));
    return true;
  }
  if (slot.get() == 0) {
    Recyclable* node = take(kNodeClass);  // Fresh or recycled, its slots are all zero.
    if (node == nullptr) return false;
    slot.set(address_of(node) + kNodeTag);
  }
  return for_each_child(slot.get(), bits, base, range,
                        [&](Slot& child, auto... span) { return insert(child, span..., entry); });
}

void CodeIndex::erase(Slot& slot, unsigned bits, std::uint64_t base, CodeEntry& entry) {
  const AddressRange range = entry.range();
  if ((slot.get() & kNodeTag) == 0) {
    // The entry keeps its own link, for a reader that stands on it now.
    Slot& link = link_for(slot, range.begin);
    if (link.get() == address_of(&entry)) link.set(range.begin >= base ? entry.next.get() : 0);
    return;
  }
  for_each_child(slot.get(), bits, base, range, [&](Slot& child, auto... span) {
    erase(child, span..., entry);
    return true;
  });
  Node& node = *pointer_to<Node>(slot.get() - kNodeTag);
  if (node.used == 0) {
    slot.set(0);
    retire(node);
  }
}

bool CodeIndex::insert(CodeEntry& entry) {
  if (insert(root_, kBits, 0, entry)) return true;
  erase(entry);
  return false;
}

void CodeIndex::erase(CodeEntry& entry) {
  erase(root_, kBits, 0, entry);
  retire(entry);
}

CodeEntry* CodeIndex::allocate(std::size_t payload) {
  static_assert(entry_class(sizeof(CodeEntry) + kMaxPayload) < kSizeClasses);
  return static_cast<CodeEntry*>(
      take(std::max(entry_class(sizeof(CodeEntry) + payload), kNodeClass + 1)));
}

// A large map is reached at random, so it gets huge pages. A small one stays small.
bool CodeIndex::map_chunk() {
  const bool is_large = mapped_bytes_ >= kHugePageBytes;
  const std::size_t bytes = is_large ? 4 * kHugePageBytes : kChunkBytes;
  void* chunk = map_pages(bytes);
  if (chunk == nullptr) return false;
  fresh_ = AddressRange::of(chunk, bytes);
  mapped_bytes_ += bytes;
  if (is_large) {
    prefer_huge_pages(fresh_);
    fresh_ = {align_up(fresh_.begin, kHugePageBytes), align_down(fresh_.end, kHugePageBytes)};
  }
  return true;
}

Recyclable* CodeIndex::take(unsigned size_class) {
  if (unused_[size_class] == nullptr && retired_bytes_ >= kBatchBytes) recycle();
  if (Recyclable* block = unused_[size_class]) {
    unused_[size_class] = block->next_unused;
    return block;
  }

  const std::size_t bytes =
      size_class == kNodeClass ? align_up(sizeof(Node), kStep) : entry_bytes(size_class);
  Recyclable* block = nullptr;
  if (bytes > kChunkBytes / 8) {
    block = static_cast<Recyclable*>(map_pages(bytes));
  } else {
    if (fresh_.size() < bytes && !map_chunk()) return nullptr;
    block = pointer_to<Recyclable>(fresh_.begin);
    fresh_.begin += bytes;
  }
  if (block != nullptr) block->size_class = static_cast<std::uint8_t>(size_class);
  return block;
}

void CodeIndex::retire(Recyclable& block) {
  block.next_unused = retired_;
  retired_ = &block;
  retired_bytes_ += block.size_class == kNodeClass ? sizeof(Node) : entry_bytes(block.size_class);
}

void CodeIndex::recycle() {
  batches_.set(batches_.get() + 1);
  while (Recyclable* block = retired_) {
    retired_ = block->next_unused;
    block->next_unused = unused_[block->size_class];
    unused_[block->size_class] = block;
  }
  retired_bytes_ = 0;
}

}  // namespace stillpoint
