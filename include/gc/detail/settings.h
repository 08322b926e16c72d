/* Part of <gc/gc.h>: the collector's settings. docs/libgc.md says which have no effect here. */

GC_BEGIN_C_

/* Set these before the collector starts. */

/* On: any address in an object, or one past it, keeps it alive. Off: heap and static words count
 * only at registered displacements. */
GC_API void GC_set_all_interior_pointers(int on);
GC_API int GC_get_all_interior_pointers(void);
/* Report unreachable objects that were never freed. */
GC_API void GC_set_find_leak(int on);
GC_API int GC_get_find_leak(void);
GC_API void GC_set_pages_executable(int on);
GC_API int GC_get_pages_executable(void);
GC_API void GC_set_dont_precollect(int on);
GC_API int GC_get_dont_precollect(void);
GC_API void GC_set_manual_vdb_allowed(int on);
GC_API int GC_get_manual_vdb_allowed(void);

/* The rest may change at any time. */

/* Do not treat modules' static data as roots. */
GC_API void GC_set_no_dls(int on);
GC_API int GC_get_no_dls(void);
/* Leave finalizers to GC_invoke_finalizers, instead of running them inside allocations. */
GC_API void GC_set_finalize_on_demand(int on);
GC_API int GC_get_finalize_on_demand(void);
/* Keep whatever an unordered finalizer can reach until it has run. */
GC_API void GC_set_java_finalization(int on);
GC_API int GC_get_java_finalization(void);

/* 0 lifts the limit. */
GC_API void GC_set_max_heap_size(GC_word bytes);
/* A larger divisor gives a smaller heap and more collections. */
GC_API void GC_set_free_space_divisor(GC_word divisor);
GC_API GC_word GC_get_free_space_divisor(void);
/* Collect before growing. */
GC_API void GC_set_dont_expand(int on);
GC_API int GC_get_dont_expand(void);
/* Collect only on request, or when the heap cannot grow. */
GC_API void GC_set_disable_automatic_collection(int on);
GC_API int GC_get_disable_automatic_collection(void);
/* The least allocation between two automatic collections. */
GC_API void GC_set_min_bytes_allocd(size_t bytes);
GC_API size_t GC_get_min_bytes_allocd(void);
/* Prefer collecting to growing when finalizers come more densely than this. 0: never. */
GC_API void GC_set_allocd_bytes_per_finalizer(GC_word bytes);
GC_API GC_word GC_get_allocd_bytes_per_finalizer(void);
/* Extra collections to try before an allocation fails. */
GC_API void GC_set_max_retries(GC_word count);
GC_API GC_word GC_get_max_retries(void);
/* The running total of uncollectable bytes. */
GC_API void GC_set_non_gc_bytes(GC_word bytes);
GC_API GC_word GC_get_non_gc_bytes(void);
/* Make GC_gcollect behave as GC_gcollect_and_unmap. */
GC_API void GC_set_force_unmap_on_gcollect(int on);
GC_API int GC_get_force_unmap_on_gcollect(void);

/* The pause that incremental mode aims for. */
#define GC_TIME_UNLIMITED 999999
struct GC_timeval_s {
  unsigned long tv_ms;
  unsigned long tv_nsec; /* Below one millisecond. */
};
GC_API void GC_set_time_limit(unsigned long milliseconds);
GC_API unsigned long GC_get_time_limit(void);
GC_API void GC_set_time_limit_tv(struct GC_timeval_s limit);
GC_API struct GC_timeval_s GC_get_time_limit_tv(void);

/* The pace of libgc's incremental marker. */
GC_API void GC_set_full_freq(int partial_collections);
GC_API int GC_get_full_freq(void);
GC_API void GC_set_rate(int pages);
GC_API int GC_get_rate(void);
GC_API void GC_set_max_prior_attempts(int count);
GC_API int GC_get_max_prior_attempts(void);

/* The variables behind the accessors. Old programs read and write them directly. */
GC_LEGACY_API_ int GC_all_interior_pointers;
GC_LEGACY_API_ int GC_dont_expand;
GC_LEGACY_API_ int GC_dont_precollect;
GC_LEGACY_API_ int GC_finalize_on_demand;
GC_LEGACY_API_ GC_finalizer_notifier_proc GC_finalizer_notifier;
GC_LEGACY_API_ int GC_find_leak;
GC_LEGACY_API_ GC_word GC_free_space_divisor;
GC_LEGACY_API_ int GC_full_freq;
GC_LEGACY_API_ GC_word GC_gc_no;
GC_LEGACY_API_ int GC_java_finalization;
GC_LEGACY_API_ GC_word GC_max_retries;
GC_LEGACY_API_ int GC_no_dls;
GC_LEGACY_API_ GC_word GC_non_gc_bytes;
GC_LEGACY_API_ GC_on_heap_resize_proc GC_on_heap_resize;
GC_LEGACY_API_ GC_oom_func GC_oom_fn;
GC_LEGACY_API_ int GC_parallel;
GC_LEGACY_API_ char* GC_stackbottom; /* The main thread's. */
GC_LEGACY_API_ unsigned long GC_time_limit;
GC_LEGACY_API_ int GC_use_entire_heap;
#ifdef GC_DONT_GC
GC_API int GC_dont_gc; /* GC_INIT assigns to it, which must not warn. */
#else
GC_LEGACY_API_ int GC_dont_gc;
#endif

GC_END_C_
