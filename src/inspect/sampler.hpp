// Samples allocations, with no instruction on the fast path.
//
// Each allocation is sampled on its own, with the chance size / interval, so a sample stands for
// max(size, interval) bytes and every sum of samples is unbiased. The number of allocations that a
// cursor serves before its next sample is drawn ahead, and the cursor is given just that many
// slots; the rest wait in its reserve. The allocation that finds it empty is the one to sample,
// whether it is a call, inline code or the first of a list. Freed slots are rationed too, or those
// who reuse them would never be seen.
#pragma once

#include <atomic>
#include <span>

#include "collect/collector.hpp"
#include "inspect/places.hpp"

namespace stillpoint::inspect {

class Sampler {
 public:
  struct Site {
    std::size_t first_frame;
    std::size_t frame_count;
    double objects;  // Both estimate all that was ever allocated here.
    std::uint64_t bytes;
  };
  struct Frame {
    Address ip;
    Place call;
  };
  struct Sample {
    std::uint32_t site;
    std::size_t bytes;  // That it stands for.
  };

  // Before any thread has a cache.
  explicit Sampler(std::size_t interval);

  // As the collector's.
  void* allocate(gc::ThreadCache& cache, std::size_t bytes, gc::KindId kind);
  void* allocate_large(std::size_t bytes, gc::KindId kind, std::size_t overwritten);
  bool allocate_list(gc::ThreadCache& cache, std::size_t bytes, gc::KindId kind, void** list);
  void free(gc::ThreadCache& cache, const gc::Object& object);
  bool extend(const gc::Object& object, std::size_t bytes);
  // True if a small object may be freed straight to its cursor, and then it must be.
  bool admits_freed(gc::ThreadCache& cache, const gc::Cursor& cursor, Address object) {
    return SP_EXPECT(load_relaxed(samples_near(object)) == 0, true) && ration_one(cache, cursor);
  }

  // The rest need the heap lock.
  void forget_dead(gc::Scope scope);

  std::size_t interval() const { return interval_; }
  std::span<const Site> sites() const { return sites_; }
  std::span<const Frame> frames_of(const Site& site) const {
    return {frames_.data() + site.first_frame, site.frame_count};
  }
  const gc::AddressTable<Sample>& samples() const { return samples_; }

 private:
  static constexpr std::size_t kNearBytes = 64;

  // False if the cursor must not have another slot.
  static bool ration_one(gc::ThreadCache& cache, const gc::Cursor& cursor) {
    std::uint32_t& countdown = cache.reserve_for(cursor).countdown;
    if (SP_EXPECT(countdown <= 1, false)) return false;
    if (SP_EXPECT(cursor.list_length >= cursor.list_limit, false)) return false;
    --countdown;
    return true;
  }

  std::uint32_t draw_gap(std::size_t bytes);
  void wind(std::uint32_t& countdown, std::size_t bytes);
  bool is_due(std::uint32_t& countdown, std::size_t bytes);
  void record(Address object, std::size_t bytes);
  std::optional<std::uint32_t> site_of(std::span<const Address> stack);
  std::uint8_t& samples_near(Address object) { return near_[object / kNearBytes % near_.size()]; }
  void count_near(Address object, int change);

  std::size_t interval_;
  std::atomic<std::size_t> draws_ = 0;
  std::uint64_t seed_;
  MappedVector<Site> sites_;
  MappedVector<Frame> frames_;
  gc::AddressTable<std::uint32_t> site_by_hash_;
  gc::AddressTable<Sample> samples_;  // By object.
  // Spares most frees the lock, and is dense so as to take little of the cache. A count that
  // reaches its limit stays there. It is left as it was mapped: zero, and not yet resident.
  std::array<std::uint8_t, std::size_t{1} << 19> near_;
};

}  // namespace stillpoint::inspect
