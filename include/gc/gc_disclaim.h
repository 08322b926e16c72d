/* Clean-up for a whole kind, without a registration per object. It runs under the lock, and
 * neither for GC_free nor while finding leaks. */
#ifndef GC_DISCLAIM_H
#define GC_DISCLAIM_H

#include "gc.h"

GC_BEGIN_C_

/* Sees each dead object of a kind. Nonzero keeps the object until the next collection. */
typedef int (*GC_disclaim_proc)(void* object);
/* With `keep_referents`, whatever a dead object points to is still intact during that call. */
GC_API void GC_register_disclaim_proc(int kind, GC_disclaim_proc disclaim, int keep_referents)
    GC_ATTR_NONNULL(2);

struct GC_finalizer_closure {
  GC_finalization_proc proc;
  void* cd;
};

/* Call this before GC_finalized_malloc. */
GC_API void GC_init_finalized_malloc(void);
/* Runs the closure when the object dies; it must not revive the object. The result lies one word
 * past its GC_base. */
GC_ALLOCATOR_API_ void* GC_finalized_malloc(size_t bytes,
                                            const struct GC_finalizer_closure* closure)
    GC_ATTR_NONNULL(2);

GC_END_C_

#endif
