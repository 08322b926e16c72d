#include "collect/write_tracker.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/system.hpp>

#include <algorithm>

namespace stillpoint::gc {
namespace {

constexpr unsigned kMaxFailures = 3;
constexpr std::chrono::nanoseconds kCostOfFault = std::chrono::microseconds(1);
// In blocks. The call flushes every CPU's address translations, which faults do not.
constexpr std::size_t kWorthUnprotecting = 3;

}  // namespace

void WriteTracker::configure(Tracking tracking) {
  tracking_ = tracking;
  if (tracking == Tracking::kOff) refusal_ = "STILLPOINT_TRACKING is off";
  if (page_size() > kBlockBytes) refusal_ = "pages are larger than the heap's blocks";
  if (may_work()) WrittenPages::prepare(heap_.space().possible_range(), tracking == Tracking::kOn);
}

const char* WriteTracker::probe() {
  ready();
  return refusal_;
}

// Opens the record afresh if it was lost, and has it cover the whole heap.
bool WriteTracker::ready() {
  if (refusal_ != nullptr) return false;
  if (!open_ || !pages_.is_intact()) {
    protected_.clear_all();
    ever_watched_bytes_ = std::max(ever_watched_bytes_, std::exchange(watched_bytes_, 0));
    refusal_ = pages_.open(tracking_ == Tracking::kOn);
    open_ = refusal_ == nullptr;
    if (!open_) return false;
  }
  const std::size_t blocks = heap_.space().block_count();
  if (!protected_.grow_to(blocks) || !written_.grow_to(blocks)) return false;
  std::size_t passed = 0;
  for (const AddressRange piece : heap_.space().pieces()) {
    passed += piece.size();
    if (passed <= watched_bytes_) continue;
    const AddressRange unwatched{piece.end - (passed - watched_bytes_), piece.end};
    if (!pages_.watch(unwatched)) {
      lose_record();
      return false;
    }
    // No trace of a lost record may pass for "not written".
    if (watched_bytes_ < ever_watched_bytes_) pages_.unprotect(unwatched);
    watched_bytes_ = passed;
  }
  return true;
}

void WriteTracker::lose_record() {
  pages_.close();
  open_ = false;
  protected_.clear_all();
  if (++failures_ >= kMaxFailures) refusal_ = "the system's tracking calls keep failing";
}

bool WriteTracker::holds_pointers(std::size_t head) const {
  const Layout layout = heap_.kinds()[heap_.space().span(head).kind].layout;
  return layout == Layout::kAnyWord || layout == Layout::kFixed;
}

std::size_t WriteTracker::queue_everything() {
  for (const AddressRange piece : heap_.space().pieces()) crew_.add_rescan(piece);
  return heap_.space().extent();
}

std::size_t WriteTracker::find_written(Rescan rescan) {
  const Space& space = heap_.space();
  std::size_t queued = 0;
  const auto visit = [&](AddressRange pages) {
    space.for_each_span_in(pages, [&](std::size_t head) {
      if (!holds_pointers(head)) return;
      const AddressRange part = pages.intersection(space.range_of_span(head));
      const std::size_t first = space.block_at(part.begin);
      written_.set(first, space.block_at(part.end - 1) + 1);
      if (protected_.test(first)) time_spent_ += kCostOfFault * (part.size() / page_size());
      const Span& span = space.span(head);
      const bool has_old = span.old_slots != 0 || !heap_.kinds()[span.kind].collectable;
      if (rescan == Rescan::kMarkedObjects || (rescan == Rescan::kOldObjects && has_old)) {
        crew_.add_rescan(part);
        queued += part.size();
      }
    });
  };
  written_.clear_all();
  if (ready()) {
    const auto scan = [&](AddressRange piece) { return pages_.find_written(piece, visit); };
    if (std::ranges::all_of(space.pieces(), scan)) return queued;
    lose_record();
  }
  return rescan == Rescan::kNothing ? 0 : queue_everything();
}

// By huge pages: that splits none of them, and takes few calls however mixed the heap is.
std::size_t WriteTracker::protect_all(bool queue) {
  if (!ready()) return queue ? queue_everything() : 0;
  const Space& space = heap_.space();
  const auto is_wanted = [&](std::size_t first) {
    for (std::size_t block = first; block < first + kBlocksPerHugePage; ++block) {
      const BlockDescriptor entry = space.descriptor(block);
      if (entry.in_use() && heap_.kinds()[entry.kind].has_pointers()) return true;
    }
    return false;
  };
  std::size_t queued = 0;
  const auto visit = [&](AddressRange pages) {
    crew_.add_rescan(pages);
    queued += pages.size();
  };
  const std::size_t limit = space.block_count();
  for (std::size_t first = 0, end = 0; first < limit; first = end + kBlocksPerHugePage) {
    end = first;
    while (end < limit && is_wanted(end)) end += kBlocksPerHugePage;
    if (end == first) continue;
    const AddressRange range{space.start_of(first), space.start_of(end)};
    if (!(queue ? pages_.take_written(range, visit) : pages_.protect(range))) {
      // Pages may have been protected and not reported. Rescanning all covers them.
      lose_record();
      return queue ? queue_everything() : 0;
    }
    protected_.set(first, end);
  }
  return queued;
}

void WriteTracker::protect_old(bool every_hole_fills) {
  if (!open_) return;
  const std::chrono::nanoseconds start = monotonic_time();
  const Space& space = heap_.space();
  std::size_t first = 0;
  std::size_t end = 0;
  bool worked = true;
  const auto flush = [&] {
    if (first == end || !worked) return;
    worked = pages_.protect({space.start_of(first), space.start_of(end)});
    protected_.set(first, end);
  };
  written_.for_each_set([&](std::size_t block) {
    const BlockDescriptor entry = space.descriptor(block);
    const std::size_t head = entry.in_use() ? block - entry.blocks_before() : 0;
    const Span& span = space.span(head);
    if (head == 0 || span.in_nursery || (every_hole_fills && span.listed) ||
        heap_.recent_spans().test(head)) {
      protected_.clear(block);
      return;
    }
    // Passing over protected pages is far cheaper than another call.
    if (first == end || protected_.find_clear(end, block) != block) {
      flush();
      first = block;
    }
    end = block + 1;
  });
  flush();
  time_spent_ += monotonic_time() - start;
  if (worked) {
    failures_ = 0;
  } else {
    lose_record();
  }
}

void WriteTracker::unprotect_all() {
  const std::size_t limit = protected_.size();
  if (protected_.find_set(0, limit) == limit) return;
  if (pages_.is_intact()) {
    std::size_t left = watched_bytes_;
    for (const AddressRange piece : heap_.space().pieces()) {
      const std::size_t watched = std::min(left, piece.size());
      pages_.unprotect({piece.begin, piece.begin + watched});
      left -= watched;
    }
  }
  protected_.clear_all();
}

// What follows, up to the end of the huge page, is next in line.
void WriteTracker::unprotect_around(AddressRange span, bool tracking) {
  const Space& space = heap_.space();
  const std::size_t first = space.block_at(span.begin);
  const std::size_t span_end = space.block_at(span.end);
  std::size_t end = align_up(span_end, kBlocksPerHugePage);
  // Rescanning a few old neighbours once costs less than a call for each gap between them.
  const Bitmap& free_blocks = heap_.pool().free_blocks();
  if (tracking && 2 * free_blocks.count(span_end, end) < end - span_end) {
    end = free_blocks.find_clear(span_end, end);
  }
  protected_.clear(first, std::min(end, protected_.size()));
  if (end - first < kWorthUnprotecting) {
    time_spent_ += kCostOfFault * ((end - first) * kBlockBytes / page_size());
    return;
  }
  const std::chrono::nanoseconds start = monotonic_time();
  if (pages_.is_intact()) pages_.unprotect({span.begin, space.start_of(end)});
  time_spent_ += monotonic_time() - start;
}

}  // namespace stillpoint::gc
