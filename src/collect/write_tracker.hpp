// Finds the marked objects that the program may have changed since they were scanned.
//
// One rule makes both minor collections and concurrent marking safe: a page is protected only when
// the marked objects on it have been scanned in this stop, or are about to be scanned again. Any
// other page counts as written, and so does every page when the system's record is lost. The
// bitmaps here only save work; the system's answer is all that safety rests on.
#pragma once

#include <stillpoint/written_pages.hpp>

#include <chrono>
#include <cstdint>
#include <utility>

#include "base/bitmap.hpp"
#include "collect/mark_crew.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

enum class Tracking : std::uint8_t { kAutomatic, kOn, kOff };

// Needs the heap lock.
class WriteTracker {
 public:
  constexpr WriteTracker(Heap& heap, MarkCrew& crew) : heap_(heap), crew_(crew) {}

  void configure(Tracking tracking);
  // Asks the system, if it has not been asked yet. Null if it keeps a record, or else why not.
  const char* probe();
  // Without asking: true until it has refused.
  bool may_work() const { return refusal_ == nullptr; }

  enum class Rescan : std::uint8_t { kNothing, kOldObjects, kMarkedObjects };
  // In a stopped world: notes the written pages, queues them, and returns the bytes queued.
  std::size_t find_written(Rescan rescan);
  // Protects everything that may hold pointers, and queues what was written unless told not to.
  // Returns the bytes queued.
  std::size_t protect_all(bool queue);
  // After find_written and a reclaim in one stop: protects the old objects that are not about to
  // get young neighbours. Those of the nursery are, and if told, all that lie beside a hole.
  void protect_old(bool every_hole_fills);
  void unprotect_all();

  // The allocator is about to fill this span. Unless `tracking`, nothing needs protection for now.
  void before_reuse(AddressRange span, bool tracking) {
    const std::size_t first = heap_.space().block_at(span.begin);
    if (first < protected_.size() && protected_.test(first)) unprotect_around(span, tracking);
  }

  // Spent on protecting and unprotecting, and by the program in faults, since this was last asked.
  std::chrono::nanoseconds take_time_spent() { return std::exchange(time_spent_, {}); }

 private:
  bool ready();
  void lose_record();
  bool holds_pointers(std::size_t head) const;
  std::size_t queue_everything();
  void unprotect_around(AddressRange span, bool tracking);

  Heap& heap_;
  MarkCrew& crew_;
  WrittenPages pages_;
  Tracking tracking_ = Tracking::kAutomatic;
  const char* refusal_ = nullptr;
  bool open_ = false;
  unsigned failures_ = 0;
  // How much of the heap's pieces, taken in their order.
  std::size_t watched_bytes_ = 0;
  std::size_t ever_watched_bytes_ = 0;
  Bitmap protected_;  // By block.
  Bitmap written_;

  std::chrono::nanoseconds time_spent_{};
};

}  // namespace stillpoint::gc
