/* Stillpoint's garbage collector, under the names of libgc 8.2.
 *
 * Call GC_INIT() once, allocate with GC_MALLOC, and stop freeing. An object lives while a stack,
 * a register, static data or another live object holds its address. Define GC_THREADS before
 * this header in a program with threads, and GC_DEBUG for checked allocation.
 *
 * "The lock" below is the one that GC_call_with_alloc_lock takes. Its holder may take it again, but
 * no collection starts then. A hook that a collection runs under it must not allocate. */
#ifndef GC_H
#define GC_H

#include "gc_config_macros.h"
#include "gc_version.h"

GC_BEGIN_C_

/* Integers as wide as a pointer. */
#ifdef _WIN64
typedef size_t GC_word;
typedef ptrdiff_t GC_signed_word;
#else
typedef unsigned long GC_word;
typedef long GC_signed_word;
#endif
typedef void* GC_PTR;
typedef void* (*GC_fn_type)(void* data);

/* Results. */
#define GC_SUCCESS 0
#define GC_DUPLICATE 1
#define GC_NO_MEMORY 2
#define GC_NO_THREADS 2
#define GC_UNIMPLEMENTED 3
#define GC_NOT_FOUND 4

/* Starting ------------------------------------------------------------------------------------ */

/* The first allocation also starts the collector. A second call does nothing. */
GC_API void GC_init(void);
GC_API int GC_is_init_called(void);
GC_API void GC_deinit(void);
/* One byte each for major, minor and micro, from high to low. */
GC_API unsigned GC_get_version(void);

/* Allocating ---------------------------------------------------------------------------------- */

/* Zeroed and scanned for pointers. */
GC_ALLOCATOR_API_ void* GC_malloc(size_t bytes);
/* Neither zeroed nor scanned. */
GC_ALLOCATOR_API_ void* GC_malloc_atomic(size_t bytes);
/* These two live until GC_free. The first is zeroed and is a root. */
GC_ALLOCATOR_API_ void* GC_malloc_uncollectable(size_t bytes);
GC_ALLOCATOR_API_ void* GC_malloc_atomic_uncollectable(size_t bytes);
/* The caller promises to keep a pointer into the object's first 256 bytes. */
GC_ALLOCATOR_API_ void* GC_malloc_ignore_off_page(size_t bytes);
GC_ALLOCATOR_API_ void* GC_malloc_atomic_ignore_off_page(size_t bytes);

GC_API GC_ATTR_MALLOC GC_ATTR_ALLOC_SIZE(2) void* GC_memalign(size_t alignment, size_t bytes);
GC_API int GC_posix_memalign(void** result, size_t alignment, size_t bytes) GC_ATTR_NONNULL(1);
GC_API GC_ATTR_MALLOC char* GC_strdup(const char* text);
GC_API GC_ATTR_MALLOC char* GC_strndup(const char* text, size_t limit) GC_ATTR_NONNULL(1);
#if defined(GC_REQUIRE_WCSDUP) || defined(GC_BUILD)
GC_API GC_ATTR_MALLOC wchar_t* GC_wcsdup(const wchar_t* text) GC_ATTR_NONNULL(1);
#endif

/* A batch of objects, chained by word 0. Walk it with GC_NEXT. */
GC_API void* GC_malloc_many(size_t bytes);
#define GC_NEXT(object) (((void**)(object))[0])

/* As realloc, keeping the object's kind. Size 0 frees; a failure leaves the object alone. */
GC_API GC_ATTR_ALLOC_SIZE(2) void* GC_realloc(void* object, size_t bytes);
/* Optional. Takes null or an object's first byte; drop its finalizer and links first. */
GC_API void GC_free(void* object);

/* Supplies the result of an allocation that failed. Runs unlocked, and may throw or jump. */
typedef void* (*GC_oom_func)(size_t bytes);
GC_API void GC_set_oom_fn(GC_oom_func hook) GC_ATTR_NONNULL(1);
GC_API GC_oom_func GC_get_oom_fn(void);
/* Reports that memory ran out and ends the process. */
GC_API void GC_abort_on_oom(void);

/* Asking about addresses ---------------------------------------------------------------------- */

/* The first byte of the object around any address, or null. A free slot may count as one. */
GC_API void* GC_base(void* address);
GC_API int GC_is_heap_ptr(const void* address);
/* The usable size, which is at least what was asked for. */
GC_API size_t GC_size(const void* object) GC_ATTR_NONNULL(1);

/* Collecting ---------------------------------------------------------------------------------- */

GC_API void GC_gcollect(void);
/* Also returns all free pages to the system, and does not consult the stop function. */
GC_API void GC_gcollect_and_unmap(void);

/* Polled under the lock. A nonzero answer abandons the collection. */
typedef int (*GC_stop_func)(void);
/* 1 if the collection ran to its end. */
GC_API int GC_try_to_collect(GC_stop_func should_stop) GC_ATTR_NONNULL(1);
GC_API void GC_set_stop_func(GC_stop_func should_stop) GC_ATTR_NONNULL(1);
GC_API GC_stop_func GC_get_stop_func(void);

/* These nest. While disabled, not even GC_gcollect collects. */
GC_API void GC_disable(void);
GC_API void GC_enable(void);
GC_API int GC_is_disabled(void);

/* Asks for short pauses. */
GC_API void GC_enable_incremental(void);
GC_API int GC_is_incremental_mode(void);
GC_API void GC_start_incremental_collection(void);
/* Does work that is due. Nonzero while a collection remains under way. */
GC_API int GC_collect_a_little(void);

/* Which memory a system call may fail to write in incremental mode. */
#define GC_PROTECTS_NONE 0
#define GC_PROTECTS_POINTER_HEAP 1
#define GC_PROTECTS_PTRFREE_HEAP 2
#define GC_PROTECTS_STATIC_DATA 4
#define GC_PROTECTS_STACK 8
GC_API int GC_incremental_protection_needs(void);

/* Hints that a pointer was stored. Stillpoint finds stores without them. */
GC_API void GC_end_stubborn_change(const void* object) GC_ATTR_NONNULL(1);
GC_API void GC_ptr_store_and_dirty(void* slot, const void* value);

/* Adds room to the heap now. 0 on failure. */
GC_API int GC_expand_hp(size_t bytes);

/* Roots --------------------------------------------------------------------------------------- */

/* Ranges are half-open and need no alignment. Removal drops those that lie wholly inside. */
GC_API void GC_add_roots(void* begin, void* end);
GC_API void GC_remove_roots(void* begin, void* end);
GC_API void GC_clear_roots(void);
GC_API void GC_exclude_static_roots(void* begin, void* end);
GC_API void GC_clear_exclusion_table(void);

/* Asked, under the lock, about each writable segment of each library. Nonzero: scan it. */
typedef int (*GC_has_static_roots_func)(const char* library, void* begin, size_t bytes);
GC_API void GC_register_has_static_roots_callback(GC_has_static_roots_func filter);

/* With interior pointers off, lets an object's address plus `offset` keep it alive too. */
GC_API void GC_register_displacement(size_t offset);

/* Keeps `pointer` alive up to this point, whatever the optimiser concludes. */
GC_API void GC_noop1(GC_word value);
#ifdef __GNUC__
#define GC_reachable_here(pointer) __asm__ __volatile__("" ::"g"(pointer) : "memory")
#else
#define GC_reachable_here(pointer) GC_noop1((GC_word)(pointer))
#endif

/* A hidden pointer keeps nothing alive. Reveal it under the lock if its target may be dead. */
typedef GC_word GC_hidden_pointer;
#define GC_HIDE_POINTER(pointer) ((GC_hidden_pointer)(pointer) ^ ~(GC_hidden_pointer)0)
#define GC_REVEAL_POINTER(hidden) ((void*)GC_HIDE_POINTER(hidden))
#if defined(GC_I_HIDE_POINTERS) || defined(I_HIDE_POINTERS)
#define HIDE_POINTER GC_HIDE_POINTER
#define REVEAL_POINTER GC_REVEAL_POINTER
#endif

/* Finalizers ---------------------------------------------------------------------------------- */

/* An object has at most one finalizer, which runs once, after the object has become unreachable.
 * Registering replaces it (null removes it) and reports the previous one through the last two
 * arguments, either of which may be null. `data` is a root until then. */
typedef void (*GC_finalization_proc)(void* object, void* data);
typedef void GC_finalizer_registrar_(void* object, GC_finalization_proc finalizer, void* data,
                                     GC_finalization_proc* old_finalizer, void** old_data);

/* What the object reaches is finalized in a later collection; a cycle never is. */
GC_API GC_finalizer_registrar_ GC_register_finalizer;
/* The same, but the object's pointers to itself are no cycle. */
GC_API GC_finalizer_registrar_ GC_register_finalizer_ignore_self;
/* Holds up no other finalizer, so cycles are finalized too. */
GC_API GC_finalizer_registrar_ GC_register_finalizer_no_order;
/* Ordered, and also waits for unordered objects that reach it. Needs Java finalization. */
GC_API GC_finalizer_registrar_ GC_register_finalizer_unreachable;

GC_API int GC_should_invoke_finalizers(void);
/* Runs the finalizers that are due and counts them. */
GC_API int GC_invoke_finalizers(void);

/* In on-demand mode, told once per collection that GC_invoke_finalizers has work. Unlocked. */
typedef void (*GC_finalizer_notifier_proc)(void);
GC_API void GC_set_finalizer_notifier(GC_finalizer_notifier_proc hook);
GC_API GC_finalizer_notifier_proc GC_get_finalizer_notifier(void);

/* Told, under the lock, of each object whose finalizer has just become due. */
typedef void (*GC_await_finalize_proc)(void* object);
GC_API void GC_set_await_finalize_proc(GC_await_finalize_proc hook);
GC_API GC_await_finalize_proc GC_get_await_finalize_proc(void);

/* Weak links ---------------------------------------------------------------------------------- */

/* Nulls *link once `target` is unreachable, before a finalizer can revive it. Keep the link
 * where it is not scanned, or hide its value. GC_DUPLICATE means that the link only changed its
 * target. A link inside a heap object ends with that object. */
GC_API int GC_general_register_disappearing_link(void** link, const void* target) GC_ATTR_NONNULL(1)
    GC_ATTR_NONNULL(2);
/* The target is the object that contains the link. */
GC_API int GC_register_disappearing_link(void** link) GC_ATTR_NONNULL(1);
/* Moves the registration, not the value. GC_NOT_FOUND or GC_DUPLICATE on failure. */
GC_API int GC_move_disappearing_link(void** from, void** to) GC_ATTR_NONNULL(2);
/* 1 if the link was registered. */
GC_API int GC_unregister_disappearing_link(void** link);

/* A long link stays set for as long as a finalizer could still revive its target. */
GC_API int GC_register_long_link(void** link, const void* target) GC_ATTR_NONNULL(1)
    GC_ATTR_NONNULL(2);
GC_API int GC_move_long_link(void** from, void** to) GC_ATTR_NONNULL(2);
GC_API int GC_unregister_long_link(void** link);

/* A toggle reference is strong, weak or dropped, as a hook decides before each collection. The
 * hook runs under the lock. Without a hook, adding one does nothing. */
typedef enum { GC_TOGGLE_REF_DROP, GC_TOGGLE_REF_STRONG, GC_TOGGLE_REF_WEAK } GC_ToggleRefStatus;
typedef GC_ToggleRefStatus (*GC_toggleref_func)(void* object);
GC_API void GC_set_toggleref_func(GC_toggleref_func hook);
GC_API GC_toggleref_func GC_get_toggleref_func(void);
GC_API int GC_toggleref_add(void* object, int is_strong) GC_ATTR_NONNULL(1);

/* Statistics ---------------------------------------------------------------------------------- */

/* These take no lock, so hooks may call them. Heap and free bytes leave out unmapped ones. */
GC_API GC_word GC_get_gc_no(void);
GC_API size_t GC_get_heap_size(void);
GC_API size_t GC_get_free_bytes(void);
GC_API size_t GC_get_unmapped_bytes(void);
GC_API size_t GC_get_bytes_since_gc(void);
GC_API size_t GC_get_expl_freed_bytes_since_gc(void);
GC_API size_t GC_get_total_bytes(void);
GC_API size_t GC_get_obtained_from_os_bytes(void);
/* The size that a small request gets, or (size_t)-1 for a request that is not small. */
GC_API size_t GC_get_size_map_at(int request);

/* One consistent reading. Pass null for what you do not need. */
GC_API void GC_get_heap_usage_safe(GC_word* heap_size, GC_word* free_bytes, GC_word* unmapped_bytes,
                                   GC_word* bytes_since_gc, GC_word* total_bytes);
/* The bytes in blocks that hold objects. */
GC_API size_t GC_get_memory_use(void);

struct GC_prof_stats_s {
  GC_word heapsize_full;   /* With unmapped bytes. */
  GC_word free_bytes_full; /* Likewise. */
  GC_word unmapped_bytes;
  GC_word bytes_allocd_since_gc;
  GC_word allocd_bytes_before_gc;
  GC_word non_gc_bytes;
  GC_word gc_no;
  GC_word markers_m1; /* Helper threads that mark. */
  GC_word bytes_reclaimed_since_gc;
  GC_word reclaimed_bytes_before_gc;
  GC_word expl_freed_bytes_since_gc;
  GC_word obtained_from_os_bytes;
};
/* Fills `bytes` bytes, with all ones past the fields it knows. Returns how many it knew. */
GC_API size_t GC_get_prof_stats(struct GC_prof_stats_s* stats, size_t bytes);
/* For a caller that holds the lock. */
GC_API size_t GC_get_prof_stats_unsafe(struct GC_prof_stats_s* stats, size_t bytes);

/* Milliseconds spent in full collections since the first call below. */
GC_API void GC_start_performance_measurement(void);
GC_API unsigned long GC_get_full_gc_total_time(void);

/* Events and messages ------------------------------------------------------------------------- */

typedef enum {
  GC_EVENT_START,
  GC_EVENT_MARK_START,
  GC_EVENT_MARK_END,
  GC_EVENT_RECLAIM_START,
  GC_EVENT_RECLAIM_END,
  GC_EVENT_END,
  GC_EVENT_PRE_STOP_WORLD,
  GC_EVENT_POST_STOP_WORLD,
  GC_EVENT_PRE_START_WORLD,
  GC_EVENT_POST_START_WORLD,
  GC_EVENT_THREAD_SUSPENDED,
  GC_EVENT_THREAD_UNSUSPENDED
} GC_EventType;

/* Both hooks run under the lock, and may be null. */
typedef void (*GC_on_collection_event_proc)(GC_EventType event);
GC_API void GC_set_on_collection_event(GC_on_collection_event_proc hook);
GC_API GC_on_collection_event_proc GC_get_on_collection_event(void);
typedef void (*GC_on_heap_resize_proc)(GC_word heap_size);
GC_API void GC_set_on_heap_resize(GC_on_heap_resize_proc hook);
GC_API GC_on_heap_resize_proc GC_get_on_heap_resize(void);

/* Receives each warning as a printf format, which stays valid, and its one argument. */
typedef void (*GC_warn_proc)(char* format, GC_word argument);
GC_API void GC_set_warn_proc(GC_warn_proc hook) GC_ATTR_NONNULL(1);
GC_API GC_warn_proc GC_get_warn_proc(void);
GC_API void GC_ignore_warn_proc(char* format, GC_word argument);

/* Hears of a fatal error before the process ends: by abort, or by exit if `message` is null. */
typedef void (*GC_abort_func)(const char* message);
GC_API void GC_set_abort_func(GC_abort_func hook) GC_ATTR_NONNULL(1);
GC_API GC_abort_func GC_get_abort_func(void);

GC_API void GC_set_log_fd(int descriptor);

GC_END_C_

#include "detail/debugging.h"
#include "detail/init.h"
#include "detail/settings.h"
#include "detail/threads.h"

#endif
