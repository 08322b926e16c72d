/* What Stillpoint's collector offers beyond libgc's interface. docs/collector.md is its manual. */
#ifndef STILLPOINT_GC_H
#define STILLPOINT_GC_H

#include <gc/gc.h>
#include <stillpoint/gc_cursor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases add fields only at the end. */
struct stillpoint_gc_stats {
  /* Each collection counts once: as concurrent if the program ran during its marking. */
  uint64_t full_collections;
  uint64_t minor_collections;
  uint64_t concurrent_collections;
  /* Null if the system can tell which pages were written; otherwise why not. */
  const char* tracking_unavailable;
  uint64_t total_pause_nanoseconds;
  uint64_t longest_pause_nanoseconds;
  uint64_t live_bytes; /* After the last collection. */
  uint64_t resident_bytes;
};

/* Fills the first `bytes` of `stats`; fields that this release does not know become zero. */
GC_API void stillpoint_gc_get_stats(struct stillpoint_gc_stats* stats, size_t bytes);

/* Writes the graph of live objects, for `stillpoint why`. It stops the world and runs the hooks
 * that supply roots, but collects nothing. Returns 0 or an errno number; docs/inspecting.md lists
 * them. */
GC_API int stillpoint_gc_write_snapshot(const char* path);

/* The calling thread's cursor for objects of `bytes` bytes, for code generators. It stays valid
 * until the thread detaches. Stores the slot size in `slot_bytes`. Null if `layout_version` is
 * not the library's, if the slot would be over 256 bytes, or if memory ran out. */
GC_API struct stillpoint_gc_cursor* stillpoint_gc_get_cursor(unsigned layout_version, size_t bytes,
                                                             int pointer_free, size_t* slot_bytes);

/* Like GC_malloc and GC_malloc_atomic, but with no call while the thread has a slot at hand. */
static __inline void* stillpoint_gc_malloc(size_t bytes) {
  void* object = stillpoint_gc_try_tiny(bytes, 1);
  return SP_EXPECT(!!object, 1) ? object : GC_malloc(bytes);
}
static __inline void* stillpoint_gc_malloc_atomic(size_t bytes) {
  void* object = stillpoint_gc_try_tiny(bytes, 0);
  return SP_EXPECT(!!object, 1) ? object : GC_malloc_atomic(bytes);
}

#ifdef __cplusplus
}
#endif

#endif
