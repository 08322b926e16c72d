// The code map's index: from an address to the entry whose range holds it.
//
// It is a radix tree over addresses. A slot whose whole span lies inside one range points straight
// at that entry. A slot of the last level spans 128 bytes and heads a list of the entries that
// touch it, highest first. Only the last of these can have begun in an earlier slot, and a search
// always stops there, so one link in each entry is enough.
//
// One writer at a time changes it by single stores, each of which leaves it valid. Readers write
// nothing and never wait, so one may interrupt the writer or be stopped for good. What makes that
// safe is that memory is never unmapped and keeps its type: it is only recycled, in batches, and
// a reader that sees the count of batches change reads again. Epochs and hazard pointers were
// turned down because a reader that is suspended, or leaves by longjmp, would hold memory for ever.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/code_map.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace stillpoint {

// A field that readers may load while it is being recycled. If one sees the new value, the
// ordering makes it see the new count of batches too.
template <typename T>
class Published {
 public:
  T get() const { return value_.load(std::memory_order_acquire); }
  void set(T value) { value_.store(value, std::memory_order_release); }

 private:
  std::atomic<T> value_{};
};

struct Recyclable {
  Recyclable* next_unused;
  std::uint8_t size_class;
};

// Followed in memory by its frame rules, as .eh_frame, and then its name and a null.
struct CodeEntry : Recyclable {  // What a search reads lies in the first cache line.
  Published<CodeKind> kind;
  CodeVisibility visibility;
  Published<std::uint16_t> name_size;
  Published<std::uint32_t> rules_size;
  Published<Address> begin;
  Published<Address> end;
  Published<Address> next;
  Published<std::uint64_t> serial;  // Never used twice.
  Published<void*> user_data;
  void* debugger_record;
  void* exceptions_record;

  AddressRange range() const { return {begin.get(), end.get()}; }
  Address payload() const { return address_of(this + 1); }
};

class CodeIndex {  // NOLINT(clang-analyzer-optin.performance.Padding): see root_.
 public:
  static constexpr std::size_t kMaxPayload = std::size_t{17} << 20;

  // Calls `copy` with the entry that holds `address`, perhaps more than once. Only what the last
  // call saw is consistent, and only if the result is true.
  bool read(Address address, auto copy) const {
    for (;;) {
      const std::size_t before = batches_.get();
      const CodeEntry* entry = search(address);
      if (entry != nullptr) copy(*entry);
      if (batches_.get() == before) return entry != nullptr;
    }
  }

  // Starts to load the entries at the ends of `range`, which a change there will look at.
  void prefetch(AddressRange range) const {
    SP_PREFETCH(pointer_to(descend(range.begin)));
    SP_PREFETCH(pointer_to(descend(range.end - 1)));
  }

  // The rest is for the one writer.
  static bool can_hold(AddressRange range) { return (std::uint64_t{range.end} >> kBits) == 0; }
  CodeEntry* search(Address address) const;
  bool overlaps(AddressRange range) const { return overlaps(root_, kBits, 0, range); }
  CodeEntry* allocate(std::size_t payload);
  // Both give up the entry: insert() when it fails for lack of memory, erase() always.
  bool insert(CodeEntry& entry);
  void erase(CodeEntry& entry);

 private:
  using Slot = Published<Address>;  // Zero, an entry, or a node plus kNodeTag.

  static constexpr unsigned kLeafBits = 7;
  static constexpr unsigned kNodeBits = 9;
  static constexpr unsigned kLevels = sizeof(Address) == 4 ? 3 : 6;
  static constexpr unsigned kBits = kLeafBits + kLevels * kNodeBits;
  static constexpr std::size_t kSlots = std::size_t{1} << kNodeBits;
  static constexpr Address kNodeTag = 1;
  static constexpr unsigned kSizeClasses = 32;

  struct Node : Recyclable {
    std::uint32_t used;
    Slot slots[kSlots];
  };

  // Each is about one slot, which spans 2^bits bytes from `base`.
  static bool overlaps(const Slot& slot, unsigned bits, std::uint64_t base, AddressRange range);
  bool insert(Slot& slot, unsigned bits, std::uint64_t base, CodeEntry& entry);
  void erase(Slot& slot, unsigned bits, std::uint64_t base, CodeEntry& entry);
  static bool for_each_child(Address node, unsigned bits, std::uint64_t base, AddressRange range,
                             auto visit);

  // What the deepest slot for `address` holds, or zero.
  Address descend(Address address) const;

  bool map_chunk();
  Recyclable* take(unsigned size_class);
  void retire(Recyclable& block);
  void recycle();

  // Every reader loads these, so they have a cache line that the writer seldom touches.
  alignas(cpu::kCacheLineBytes) Slot root_;
  Published<std::size_t> batches_;

  alignas(cpu::kCacheLineBytes) Recyclable* unused_[kSizeClasses] = {};
  Recyclable* retired_ = nullptr;
  std::size_t retired_bytes_ = 0;
  AddressRange fresh_;
  std::size_t mapped_bytes_ = 0;
};

inline Address CodeIndex::descend(Address address) const {
  Address slot = root_.get();
  for (unsigned bits = kBits; (slot & kNodeTag) != 0 && bits > kLeafBits;) {
    bits -= kNodeBits;
    slot =
        pointer_to<Node>(slot - kNodeTag)->slots[(std::uint64_t{address} >> bits) % kSlots].get();
  }
  return (slot & kNodeTag) != 0 ? 0 : slot;  // A node this deep has been recycled.
}

inline CodeEntry* CodeIndex::search(Address address) const {
  Address slot = descend(address);
  // Only recycled entries can form a longer list than this, or a ring.
  for (unsigned left = 1U << kLeafBits; slot != 0 && left != 0; --left) {
    auto* entry = pointer_to<CodeEntry>(slot);
    if (entry->begin.get() <= address) return address < entry->end.get() ? entry : nullptr;
    slot = entry->next.get();
  }
  return nullptr;
}

}  // namespace stillpoint
