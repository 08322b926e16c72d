// libgc's counters, and ours. The plain getters take no lock, since hooks call them.
#include <stillpoint/gc.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "inspect/inspector.hpp"
#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

// As the last collection ended. Written under the heap lock.
struct LastCollection {
  std::size_t allocated = 0;
  std::size_t freed = 0;
  std::size_t reclaimed = 0;
  std::size_t reclaimed_before = 0;
};
constinit LastCollection last;

constinit std::atomic<std::size_t> highest_total = 0;
constinit std::atomic<bool> measures_time = false;
constinit std::atomic<std::uint64_t> full_nanoseconds = 0;

const BlockPool& pool() { return collector.heap().pool(); }

std::size_t uncollectable_bytes() {
  std::size_t bytes = 0;
  for (const KindId kind : {kUncollectableKind, kAtomicUncollectableKind}) {
    bytes += collector.heap().occupied_bytes(kind) - collector.caches().bytes_unused(kind);
  }
  return bytes;
}

// The caller's structure may be shorter or longer than ours.
template <typename Known>
std::size_t copy_out(const Known& known, void* place, std::size_t bytes, int filler) {
  std::memset(place, filler, bytes);
  bytes = std::min(bytes, sizeof known);
  std::memcpy(place, &known, bytes);
  return bytes;
}

}  // namespace

void libgc::record_collection(const Summary& summary) {
  add_relaxed(GC_gc_no, 1);
  store_relaxed(last.allocated, GC_get_total_bytes());
  store_relaxed(last.freed, collector.bytes_ever_freed());
  add_relaxed(last.reclaimed_before, last.reclaimed);
  store_relaxed(last.reclaimed, summary.reclaimed_bytes);
  if (measures_time && summary.scope == Scope::kAll) {
    full_nanoseconds += summary.stopped_time.count();
  }
  if (!client.prints_statistics) return;
  log_stream.print(
      "stillpoint: collection ", GC_gc_no, summary.scope == Scope::kAll ? " (full" : " (minor",
      summary.concurrent ? ", concurrent): " : "): ", summary.stopped_time.count() / 1000,
      " us stopped, ", summary.reclaimed_bytes >> 10, " KiB freed, ", summary.live_bytes >> 10,
      " KiB in use, ", collector.heap_bytes() >> 10, " KiB heap");
}

GC_word GC_get_gc_no() { return load_relaxed(GC_gc_no); }
std::size_t GC_get_heap_size() { return collector.heap_bytes(); }
std::size_t GC_get_memory_use() { return pool().used_bytes(); }

std::size_t GC_get_free_bytes() {
  const std::size_t size = GC_get_heap_size();
  return size - std::min(size, pool().used_bytes());
}

std::size_t GC_get_obtained_from_os_bytes() {
  return std::max(pool().peak_resident_bytes(), GC_get_heap_size());
}

std::size_t GC_get_unmapped_bytes() {
  const std::size_t size = GC_get_heap_size();
  return std::max(pool().peak_resident_bytes(), size) - size;
}

// The sum is taken while other threads allocate, so it is kept from going backwards.
std::size_t GC_get_total_bytes() {
  const std::size_t total = collector.bytes_ever_allocated();
  std::size_t highest = highest_total.load(std::memory_order_relaxed);
  do {
    if (static_cast<std::ptrdiff_t>(total - highest) <= 0) return highest;
  } while (!highest_total.compare_exchange_weak(highest, total, std::memory_order_relaxed));
  return total;
}

std::size_t GC_get_bytes_since_gc() {
  const std::size_t before = load_relaxed(last.allocated);
  return GC_get_total_bytes() - before;
}

std::size_t GC_get_expl_freed_bytes_since_gc() {
  const std::size_t before = load_relaxed(last.freed);
  return collector.bytes_ever_freed() - before;
}

// The variable holds only the client's own part: the rest would cost every allocation a lock.
GC_word GC_get_non_gc_bytes() { return load_relaxed(GC_non_gc_bytes) + uncollectable_bytes(); }
void GC_set_non_gc_bytes(GC_word bytes) {
  store_relaxed(GC_non_gc_bytes, bytes - uncollectable_bytes());
}

std::size_t GC_get_size_map_at(int request) {
  const std::size_t bytes = static_cast<std::size_t>(request) + GC_get_all_interior_pointers();
  return request >= 0 && bytes <= kMaxSmallBytes ? kSizeClasses[class_for(bytes)].bytes : SIZE_MAX;
}

void GC_get_heap_usage_safe(GC_word* heap_size, GC_word* free_bytes, GC_word* unmapped_bytes,
                            GC_word* bytes_since_gc, GC_word* total_bytes) {
  const HeapLock lock;
  if (heap_size != nullptr) *heap_size = GC_get_heap_size();
  if (free_bytes != nullptr) *free_bytes = GC_get_free_bytes();
  if (unmapped_bytes != nullptr) *unmapped_bytes = GC_get_unmapped_bytes();
  if (bytes_since_gc == nullptr && total_bytes == nullptr) return;
  const std::size_t total = GC_get_total_bytes();  // It visits every thread's cache.
  if (bytes_since_gc != nullptr) *bytes_since_gc = total - last.allocated;
  if (total_bytes != nullptr) *total_bytes = total;
}

std::size_t GC_get_prof_stats_unsafe(GC_prof_stats_s* stats, std::size_t bytes) {
  const std::size_t unmapped = GC_get_unmapped_bytes();
  return copy_out(GC_prof_stats_s{.heapsize_full = GC_get_heap_size() + unmapped,
                                  .free_bytes_full = GC_get_free_bytes() + unmapped,
                                  .unmapped_bytes = unmapped,
                                  .bytes_allocd_since_gc = GC_get_bytes_since_gc(),
                                  .allocd_bytes_before_gc = load_relaxed(last.allocated),
                                  .non_gc_bytes = GC_get_non_gc_bytes(),
                                  .gc_no = GC_get_gc_no(),
                                  .markers_m1 = static_cast<GC_word>(GC_get_parallel()),
                                  .bytes_reclaimed_since_gc = load_relaxed(last.reclaimed),
                                  .reclaimed_bytes_before_gc = load_relaxed(last.reclaimed_before),
                                  .expl_freed_bytes_since_gc = GC_get_expl_freed_bytes_since_gc(),
                                  .obtained_from_os_bytes = GC_get_obtained_from_os_bytes()},
                  stats, bytes, 0xff);
}

std::size_t GC_get_prof_stats(GC_prof_stats_s* stats, std::size_t bytes) {
  const HeapLock lock;
  return GC_get_prof_stats_unsafe(stats, bytes);
}

void GC_start_performance_measurement() { measures_time = true; }
unsigned long GC_get_full_gc_total_time() { return full_nanoseconds / 1'000'000; }

void stillpoint_gc_get_stats(stillpoint_gc_stats* stats, std::size_t bytes) {
  const StartedLock lock;
  collector.refresh_settings();
  const Statistics& known = collector.statistics();
  copy_out(
      stillpoint_gc_stats{
          .full_collections = known.full_collections,
          .minor_collections = known.minor_collections,
          .concurrent_collections = known.concurrent_collections,
          .tracking_unavailable = collector.why_no_tracking(),
          .total_pause_nanoseconds = static_cast<std::uint64_t>(known.total_pause.count()),
          .longest_pause_nanoseconds = static_cast<std::uint64_t>(known.longest_pause.count()),
          .live_bytes = known.live_bytes,
          .resident_bytes = pool().resident_bytes()},
      stats, bytes, 0);
}

int stillpoint_gc_write_snapshot(const char* path) {
  ensure_initialized();
  return path != nullptr ? inspect::write_snapshot(path) : EINVAL;
}
