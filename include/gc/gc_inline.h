/* Allocation from free lists that the client keeps, for compilers that emit C.
 *
 * The lists are an array of GC_TINY_FREELISTS pointers, zeroed at first, used by one thread and
 * visible to the collector. Sizes here are exact: no byte is added for a pointer past the end. */
#ifndef GC_INLINE_H
#define GC_INLINE_H

#include "gc.h"
#include "gc_tiny_fl.h"

#ifdef __GNUC__
#define GC_EXPECT(value, likely_value) __builtin_expect(value, likely_value)
#else
#define GC_EXPECT(value, likely_value) (value)
#endif

#ifndef GC_PREFETCH_FOR_WRITE
#if defined(__GNUC__) && !defined(GC_NO_PREFETCH_FOR_WRITE)
#define GC_PREFETCH_FOR_WRITE(address) __builtin_prefetch(address, 1)
#else
#define GC_PREFETCH_FOR_WRITE(address) ((void)0)
#endif
#endif

#ifndef GC_ASSERT
#include <assert.h>
#define GC_ASSERT assert
#endif

/* The kinds of GC_malloc_atomic and GC_malloc. */
#define GC_I_PTRFREE 0
#define GC_I_NORMAL 1

GC_BEGIN_C_

GC_ALLOCATOR_API_ void* GC_malloc_kind(size_t bytes, int kind);
GC_ALLOCATOR_API_ void* GC_malloc_kind_global(size_t bytes, int kind);

/* Sets *list to a batch chained by word 0, or to null. The chain of a pointer-free kind is not
 * traced: the client has to mark those cells itself. */
GC_API void GC_generic_malloc_many(size_t bytes, int kind, void** list);

/* Prints the collector's free slots of one kind and size. */
GC_API void GC_print_free_list(int kind, size_t granules);

GC_END_C_

/* Sets `result` to an object of `granules` and runs `init`, which should overwrite word 0.
 * Sizes that have no list come from `fallback`. So do the first `direct` granules of a list
 * whose head starts as (void*)1: until then the head counts them instead of pointing. */
#define GC_FAST_MALLOC_GRANS(result, granules, lists, direct, kind, fallback, init)      \
  do {                                                                                   \
    const size_t gc_list_ = (size_t)(granules);                                          \
    const GC_word gc_direct_ = (GC_word)(direct);                                        \
    const size_t gc_bytes_ = GC_RAW_BYTES_FROM_INDEX(gc_list_ + (gc_list_ == 0));        \
    void** gc_head_;                                                                     \
    if (gc_list_ >= GC_TINY_FREELISTS) {                                                 \
      (result) = (fallback);                                                             \
      break;                                                                             \
    }                                                                                    \
    gc_head_ = &(lists)[gc_list_];                                                       \
    if (GC_EXPECT((GC_word)gc_head_[0] < gc_direct_ + GC_TINY_FREELISTS + 2, 0)) {       \
      if ((GC_word)gc_head_[0] - 1 < gc_direct_) {                                       \
        *gc_head_ = (void*)((GC_word)gc_head_[0] + gc_list_ + 1);                        \
        (result) = (fallback);                                                           \
        break;                                                                           \
      }                                                                                  \
      GC_generic_malloc_many(gc_bytes_, kind, gc_head_);                                 \
      if (!*gc_head_) {                                                                  \
        (result) = GC_get_oom_fn()(gc_bytes_);                                           \
        break;                                                                           \
      }                                                                                  \
    }                                                                                    \
    (result) = *gc_head_;                                                                \
    *gc_head_ = GC_NEXT(*gc_head_);                                                      \
    GC_reachable_here(result); /* The head must move on before word 0 is overwritten. */ \
    GC_PREFETCH_FOR_WRITE(*gc_head_);                                                    \
    init;                                                                                \
  } while (0)

#define GC_WORDS_TO_WHOLE_GRANULES(words) (((words) + (GC_GRANULE_WORDS - 1)) / GC_GRANULE_WORDS)

#define GC_MALLOC_WORDS_KIND(result, words, lists, kind, init)                    \
  GC_FAST_MALLOC_GRANS(result, GC_WORDS_TO_WHOLE_GRANULES(words), lists, 0, kind, \
                       GC_malloc_kind(gc_bytes_, kind), init)
#define GC_MALLOC_WORDS(result, words, lists) \
  GC_MALLOC_WORDS_KIND(result, words, lists, GC_I_NORMAL, GC_NEXT(result) = 0)
#define GC_MALLOC_ATOMIC_WORDS(result, words, lists) \
  GC_MALLOC_WORDS_KIND(result, words, lists, GC_I_PTRFREE, (void)0)

/* A pair. Both values are computed before `result` changes. */
#define GC_CONS(result, first, second, lists)                     \
  do {                                                            \
    void* const gc_first_ = (void*)(first);                       \
    void* const gc_second_ = (void*)(second);                     \
    GC_MALLOC_WORDS_KIND(result, 2, lists, GC_I_NORMAL, (void)0); \
    if (!(result)) break;                                         \
    ((void**)(result))[0] = gc_first_;                            \
    ((void**)(result))[1] = gc_second_;                           \
  } while (0)

#endif
