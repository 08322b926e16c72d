/* Objects whose word 0 points to a type, and whose type keeps a descriptor (<gc/gc_mark.h>) in
 * its word 1. */
#ifndef GC_GCJ_H
#define GC_GCJ_H

#include "gc.h"

GC_BEGIN_C_

/* Call this first. It installs a GC_mark_proc under a reserved index. That procedure marks
 * checked objects, for which it gets their base and an environment of 1. */
GC_API void GC_init_gcj_malloc(int procedure_index, void* procedure);

/* Zeroed, with `type` already in word 0. */
GC_ALLOCATOR_API_ void* GC_gcj_malloc(size_t bytes, void* type);
GC_ALLOCATOR_API_ void* GC_gcj_malloc_ignore_off_page(size_t bytes, void* type);
GC_ALLOCATOR_API_ void* GC_debug_gcj_malloc(size_t bytes, void* type, GC_EXTRA_PARAMS);

GC_API int GC_gcj_kind;
GC_API int GC_gcj_debug_kind;

GC_END_C_

#define GC_GCJ_MALLOC(bytes, type) GC_PICK_(GC_gcj_malloc, GC_debug_gcj_malloc)(bytes, GC_AT_(type))
#define GC_GCJ_MALLOC_IGNORE_OFF_PAGE(bytes, type) \
  GC_PICK_(GC_gcj_malloc_ignore_off_page, GC_debug_gcj_malloc)(bytes, GC_AT_(type))

#endif
