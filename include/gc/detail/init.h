/* Part of <gc/gc.h>: GC_INIT(), which starts the collector with the settings that the program
 * defined as macros before including the header. Each step is empty unless its macro is set. */

#ifdef GC_DONT_GC
#define GC_APPLY_DONT_GC_ GC_dont_gc = 1;
#else
#define GC_APPLY_DONT_GC_
#endif

#ifdef GC_DONT_EXPAND
#define GC_APPLY_DONT_EXPAND_ GC_set_dont_expand(1);
#else
#define GC_APPLY_DONT_EXPAND_
#endif

#ifdef GC_MAXIMUM_HEAP_SIZE
#define GC_APPLY_MAXIMUM_HEAP_SIZE_ GC_set_max_heap_size(GC_MAXIMUM_HEAP_SIZE);
#else
#define GC_APPLY_MAXIMUM_HEAP_SIZE_
#endif

#ifdef GC_FREE_SPACE_DIVISOR
#define GC_APPLY_FREE_SPACE_DIVISOR_ GC_set_free_space_divisor(GC_FREE_SPACE_DIVISOR);
#else
#define GC_APPLY_FREE_SPACE_DIVISOR_
#endif

#ifdef GC_ALLOCD_BYTES_PER_FINALIZER
#define GC_APPLY_ALLOCD_BYTES_PER_FINALIZER_ \
  GC_set_allocd_bytes_per_finalizer(GC_ALLOCD_BYTES_PER_FINALIZER);
#else
#define GC_APPLY_ALLOCD_BYTES_PER_FINALIZER_
#endif

#ifdef GC_MAX_RETRIES
#define GC_APPLY_MAX_RETRIES_ GC_set_max_retries(GC_MAX_RETRIES);
#else
#define GC_APPLY_MAX_RETRIES_
#endif

#ifdef GC_FORCE_UNMAP_ON_GCOLLECT
#define GC_APPLY_FORCE_UNMAP_ON_GCOLLECT_ GC_set_force_unmap_on_gcollect(1);
#else
#define GC_APPLY_FORCE_UNMAP_ON_GCOLLECT_
#endif

#ifdef GC_FULL_FREQ
#define GC_APPLY_FULL_FREQ_ GC_set_full_freq(GC_FULL_FREQ);
#else
#define GC_APPLY_FULL_FREQ_
#endif

#ifdef GC_TIME_LIMIT
#define GC_APPLY_TIME_LIMIT_ GC_set_time_limit(GC_TIME_LIMIT);
#else
#define GC_APPLY_TIME_LIMIT_
#endif

#if defined(GC_MARKERS) && defined(GC_THREADS)
#define GC_APPLY_MARKERS_ GC_set_markers_count(GC_MARKERS);
#else
#define GC_APPLY_MARKERS_
#endif

#if defined(GC_SIG_SUSPEND) && defined(GC_THREADS)
#define GC_APPLY_SIG_SUSPEND_ GC_set_suspend_signal(GC_SIG_SUSPEND);
#else
#define GC_APPLY_SIG_SUSPEND_
#endif

#if defined(GC_SIG_THR_RESTART) && defined(GC_THREADS)
#define GC_APPLY_SIG_THR_RESTART_ GC_set_thr_restart_signal(GC_SIG_THR_RESTART);
#else
#define GC_APPLY_SIG_THR_RESTART_
#endif

#ifdef GC_IGNORE_WARN
#define GC_APPLY_IGNORE_WARN_ GC_set_warn_proc(GC_ignore_warn_proc);
#else
#define GC_APPLY_IGNORE_WARN_
#endif

#ifdef GC_INITIAL_HEAP_SIZE
#define GC_APPLY_INITIAL_HEAP_SIZE_                        \
  if ((size_t)(GC_INITIAL_HEAP_SIZE) > GC_get_heap_size()) \
    GC_expand_hp((size_t)(GC_INITIAL_HEAP_SIZE) - GC_get_heap_size());
#else
#define GC_APPLY_INITIAL_HEAP_SIZE_
#endif

/* A block, not a statement: some programs leave out the semicolon after it. */
/* clang-format off */
#define GC_INIT()                        \
  {                                      \
    GC_APPLY_DONT_GC_                    \
    GC_APPLY_DONT_EXPAND_                \
    GC_APPLY_MAXIMUM_HEAP_SIZE_          \
    GC_APPLY_FREE_SPACE_DIVISOR_         \
    GC_APPLY_ALLOCD_BYTES_PER_FINALIZER_ \
    GC_APPLY_MAX_RETRIES_                \
    GC_APPLY_FORCE_UNMAP_ON_GCOLLECT_    \
    GC_APPLY_FULL_FREQ_                  \
    GC_APPLY_TIME_LIMIT_                 \
    GC_APPLY_MARKERS_                    \
    GC_APPLY_SIG_SUSPEND_                \
    GC_APPLY_SIG_THR_RESTART_            \
    GC_init();                           \
    GC_APPLY_IGNORE_WARN_                \
    GC_APPLY_INITIAL_HEAP_SIZE_          \
  }
/* clang-format on */
