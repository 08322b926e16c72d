// Finds which of many offsets into the heap point at objects that are not marked yet. It is the
// marker's hottest loop, has no branch on the data, and is compiled once for each width of vector.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "cpu/lanes.hpp"
#include "heap/space.hpp"

namespace stillpoint::gc {

// A marked object, or part of one, that is still to be scanned. It holds an offset into the heap,
// so that a stale copy is no pointer.
class Work {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{UINT16_MAX} * kGranuleBytes;
  // Below the offset are the granules and the kind, as a block descriptor has them.
  static constexpr unsigned kOffsetShift = 24;
  static constexpr std::uint64_t kShapeMask = (std::uint64_t{1} << kOffsetShift) - 1;

  Work() = default;
  explicit Work(std::uint64_t bits) : bits_(bits) {}
  // No granules means: as far as the end of the large object.
  Work(std::size_t offset, std::size_t granules, KindId kind)
      : bits_(std::uint64_t{offset} << kOffsetShift | std::uint64_t{kind} << 16 | granules) {}

  std::size_t offset() const { return static_cast<std::size_t>(bits_ >> kOffsetShift); }
  std::size_t bytes() const { return (bits_ & 0xffff) * kGranuleBytes; }
  KindId kind() const { return static_cast<KindId>(bits_ >> 16); }
  // Any word may be a pointer, and there are at most `limit` bytes of them.
  bool is_plain(std::size_t limit) const {
    return (bits_ & kShapeMask) - (std::uint64_t{kNormalKind} << 16) - 1 < limit / kGranuleBytes;
  }

 private:
  std::uint64_t bits_;
};

static_assert(std::bit_cast<std::uint64_t>(BlockDescriptor{1, 2, 3, 4}) == 0x4'03'02'0001);

// A bitmap of the offsets into an object that a pointer may have. Larger offsets count as `clamp`,
// which answers for interior pointers on (0) and off (a refused offset) alike.
struct AllowedOffsets {
  const BitWord* bits;
  std::uint64_t clamp;

  template <typename Lanes = cpu::OneLane>
  typename Lanes::Vector test(typename Lanes::Vector offset) const {
    offset = offset < clamp ? offset : clamp;
    if (clamp < kWordBits) return load_relaxed(bits[0]) >> offset & 1;
    return Lanes::gather(bits, offset / kWordBits) >> offset % kWordBits & 1;
  }
};

template <typename Lanes>
struct Target {
  typename Lanes::Vector work;
  typename Lanes::Vector bit;
  typename Lanes::Vector unmarked;  // 1 if the pointer is valid and its object is not marked yet.
};

struct Sieve {
  const std::uint64_t* descriptors;
  const BitWord* unreached;
  const BitWord* helper_marks;
  bool has_helpers;
  AllowedOffsets allowed;

  // Takes offsets below the heap's extent. Outside any span they come to a bit that is never set.
  template <typename Lanes>
  SP_ALWAYS_INLINE Target<Lanes> test(typename Lanes::Vector offset) const {
    using Vector = typename Lanes::Vector;
    const Vector block = offset / kBlockBytes;
    const Vector entry = Lanes::gather(descriptors, block);
    const Vector granules = entry & 0xffff;
    const Vector reciprocal = entry >> 32;
    const Vector large_head = reciprocal == 0 ? 0 : block + 1 - reciprocal;
    const Vector span = (granules == 0 ? large_head : block - (entry >> 24 & 0xff)) * kBlockBytes;
    const Vector slot = granules == 0 ? 0 : Lanes::multiply(offset - span, reciprocal) >> 32;
    const Vector start = span + Lanes::multiply(slot, granules) * kGranuleBytes;
    const Vector bit = span / kGranuleBytes + slot;

    Vector word = Lanes::gather(unreached, bit / kWordBits);
    if (has_helpers) word &= ~Lanes::gather(helper_marks, bit / kWordBits);
    return {start << Work::kOffsetShift | (entry & Work::kShapeMask), bit,
            word >> bit % kWordBits & allowed.test<Lanes>(offset - start)};
  }
};

// Appends the work and the bit of each unmarked target, and returns how many there were.
template <typename Lanes>
SP_FLATTEN std::size_t sift(const Sieve sieve, const std::uint64_t* offsets, std::size_t count,
                            std::uint64_t* works, std::uint64_t* bits) {
  std::size_t found = 0;
  for (std::size_t i = 0; i < count; i += Lanes::kWidth) {
    const Target<Lanes> target = sieve.test<Lanes>(Lanes::load(offsets + i, count - i));
    Lanes::pack(works + found, target.work, target.unmarked);
    found += Lanes::pack(bits + found, target.bit, target.unmarked);
  }
  return found;
}

using Sifter = std::size_t (*)(Sieve, const std::uint64_t*, std::size_t, std::uint64_t*,
                               std::uint64_t*);

// Only if cpu::has_wide_lanes().
extern const Sifter kWideSifter;

}  // namespace stillpoint::gc
