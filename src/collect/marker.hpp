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
#include "cpu/word_filter.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

// Which offsets into an object a pointer may have.
class Displacements {
 public:
  static constexpr std::size_t kLimit = 4096;

  void allow(std::size_t offset) {
    store_relaxed(allowed_[offset], 1);
    store_relaxed(first_refused_, std::max(first_refused_, offset + 1));
  }
  void allow_all(bool all) { store_relaxed(all_, all); }
  bool allows_all() const { return load_relaxed(all_); }

  // Clamping the offset answers both modes without a branch.
  struct Test {
    const std::uint8_t* allowed;
    std::size_t clamp;
    BitWord operator()(std::size_t offset) const {
      return load_relaxed(allowed[std::min(offset, clamp)]);
    }
  };
  Test test() const { return {allowed_.data(), allows_all() ? 0 : load_relaxed(first_refused_)}; }
  Test any() const { return {allowed_.data(), 0}; }

 private:
  bool all_ = true;
  std::size_t first_refused_ = 1;
  std::array<std::uint8_t, kLimit + 1> allowed_{1};
};

// A marked object, or part of one, that is still to be scanned. It holds an offset into the heap,
// so that a stale copy is no pointer.
class Work {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{UINT16_MAX} * kGranuleBytes;

  Work() = default;
  // No granules means: as far as the end of the large object.
  Work(std::size_t offset, std::size_t granules, KindId kind)
      : bits_(std::uint64_t{offset} << 24 | std::uint64_t{kind} << 16 | granules) {}

  std::size_t offset() const { return static_cast<std::size_t>(bits_ >> 24); }
  std::size_t bytes() const { return (bits_ & 0xffff) * kGranuleBytes; }
  KindId kind() const { return static_cast<KindId>(bits_ >> 16); }
  // Any word may be a pointer, and there are at most `limit` bytes of them.
  bool is_plain(std::size_t limit) const {
    return (bits_ & 0xffffff) - (std::uint64_t{kNormalKind} << 16) - 1 < limit / kGranuleBytes;
  }

 private:
  std::uint64_t bits_;
};

enum class Offsets : std::uint8_t { kAny, kRegistered };

class Marker {
 public:
  // A rescan of this much fits in the stack that a marker starts with.
  static constexpr std::size_t kMaxRescanBytes = std::size_t{64} << 10;

  // Null without memory.
  static Marker* create(Heap& heap, const Displacements& displacements);

  // Whether another thread may be changing the bitmaps, which then takes atomic instructions.
  void set_shared(bool shared) { shared_ = shared; }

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
  static constexpr std::size_t kBatchObjects = 32;
  static constexpr std::size_t kPieceBytes = 2048;  // Longer work is split.
  static constexpr std::size_t kBatchBytes = 6144;  // No object is added once this is reached.
  static constexpr std::size_t kBatchWords = (kBatchBytes + kPieceBytes) / sizeof(Address);
  static constexpr std::size_t kFirstStackSize = 8192;

  struct Batch {
    std::size_t count = 0;
    std::array<AddressRange, kBatchObjects> ranges;
  };
  struct Candidate {
    Work work;
    std::size_t bit;
  };

  Marker(Heap& heap, const Displacements& displacements);

  Displacements::Test offset_test(Offsets offsets) const {
    return offsets == Offsets::kAny ? displacements_.any() : displacements_.test();
  }
  void make_room(std::size_t count);
  void push(Work work);
  void split(Work work);
  void fill(Batch& batch);
  void scan_ranges(std::span<const AddressRange> ranges, Displacements::Test allowed);
  void follow_chain();

  Heap& heap_;
  const Displacements& displacements_;
  const cpu::WordFilter filter_;
  bool shared_ = false;
  bool overflowed_ = false;
  std::size_t scanned_bytes_ = 0;
  MappedVector<Work> stack_;
  MappedVector<Work> set_aside_;
  std::array<Batch, 2> batches_;
  std::array<Address, kBatchWords + cpu::kFilterSlack> offsets_;
  std::array<Candidate, kBatchWords + 1> candidates_;
};

}  // namespace stillpoint::gc
