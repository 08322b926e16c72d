// One thread's part in marking.
//
// Tracing object by object spends its time on two things: cache misses, and mispredicting "is this
// a pointer?" and "is it marked yet?". So the marker works in batches, in stages that do not
// branch on the data: it pops some objects and prefetches them; picks from the previous batch the
// words that point into the heap; keeps those whose slot is unreached; marks and pushes these.
// When there is too little to batch, as in a linked list, it follows the chain directly.
#pragma once

#include <stillpoint/address.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "base/mapped_vector.hpp"
#include "collect/sieve.hpp"
#include "cpu/word_filter.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

// Which offsets into an object a pointer may have.
class Displacements {
 public:
  static constexpr std::size_t kLimit = 4096;

  void allow(std::size_t offset) {
    BitWord& word = allowed_[offset / kWordBits];
    store_relaxed(word, word | bit_in_word(offset));
    store_relaxed(first_refused_, std::max(first_refused_, offset + 1));
  }
  void allow_all(bool all) { store_relaxed(all_, all); }
  bool allows_all() const { return load_relaxed(all_); }
  bool allows(std::size_t offset) const { return registered().test(offset) != 0; }

  AllowedOffsets registered() const {
    return {allowed_.data(), allows_all() ? 0 : load_relaxed(first_refused_)};
  }
  AllowedOffsets any() const { return {allowed_.data(), 0}; }

 private:
  bool all_ = true;
  std::size_t first_refused_ = 1;
  std::array<BitWord, kLimit / kWordBits + 1> allowed_{1};
};

// Where a marker puts its marks, and whose it must read as well.
enum class Role : std::uint8_t { kAlone, kLeader, kOnlyHelper, kOneOfManyHelpers };

enum class Offsets : std::uint8_t { kAny, kRegistered };

class Marker {
 public:
  // A rescan of this much fits in the stack that a marker starts with.
  static constexpr std::size_t kMaxRescanBytes = std::size_t{64} << 10;

  // Null without memory.
  static Marker* create(Heap& heap, const Displacements& displacements);

  void set_role(Role role) { role_ = role; }

  // These mark what the words point to and push it.
  void scan(AddressRange words, Offsets offsets);
  void mark(Address word, Offsets offsets);
  // Pushes the marked objects in part of the heap again, dynamic kinds aside.
  void rescan(AddressRange pages);
  void push(const Object& object);

  // Does a few microseconds of the pushed work.
  void trace_some();

  MappedVector<Work>& stack() { return stack_; }
  // Objects of dynamic kinds, which only the collecting thread may scan.
  MappedVector<Work>& set_aside() { return set_aside_; }
  std::size_t scanned_bytes() const { return load_relaxed(scanned_bytes_); }

  // Work is dropped only when the system refuses a stack more memory. The objects stay marked.
  bool take_overflow() { return std::exchange(overflowed_, false); }
  bool needs_attention() const { return overflowed_ || !set_aside_.empty(); }
  // Forgets all work, and gives back what the stacks have grown by.
  void reset();

 private:
  static constexpr std::size_t kBatchObjects = 64;
  static constexpr std::size_t kPieceBytes = 2048;  // Longer work is split.
  static constexpr std::size_t kBatchBytes = 6144;  // No object is added once this is reached.
  static constexpr std::size_t kBatchWords = (kBatchBytes + kPieceBytes) / sizeof(Address);
  static constexpr std::size_t kFirstStackSize = 8192;

  struct Batch {
    std::size_t count = 0;
    std::array<AddressRange, kBatchObjects> ranges;
  };

  Marker(Heap& heap, const Displacements& displacements);

  Sieve sieve(Offsets offsets) const;
  // Calls body(mark), where mark(bit) is false if this marker or its like had marked it before.
  void with_marking(auto body);
  // Marks those of one word of a span's slots. At worst another marker has just done so too.
  void mark_slots(std::size_t head, std::size_t index, BitWord slots);
  void mark_narrow(Address word, Offsets offsets, auto mark);
  void make_room(std::size_t count);
  void push(Work work);
  void scan_fixed_layout(AddressRange object, KindId kind);
  void split(Work work);
  void fill(Batch& batch);
  void scan_ranges(std::span<const AddressRange> ranges, Offsets offsets);
  // Marks what the first of offsets_ point to, and pushes it.
  void mark_offsets(std::size_t pointers, Offsets offsets);
  std::size_t follow_in_block(Work work);
  void follow_chain();

  Heap& heap_;
  const Displacements& displacements_;
  const cpu::WordFilter filter_;
  const Sifter sifter_;
  Role role_ = Role::kAlone;
  bool overflowed_ = false;
  std::size_t scanned_bytes_ = 0;
  MappedVector<Work> stack_;
  MappedVector<Work> set_aside_;
  std::array<Batch, 2> batches_;
  // Not on the stack, where stale copies would be roots.
  std::array<Address, kPieceBytes / sizeof(Address)> picked_;
  std::array<std::uint64_t, kBatchWords + cpu::kMaxLanes> offsets_, found_works_, found_bits_;
};

}  // namespace stillpoint::gc
