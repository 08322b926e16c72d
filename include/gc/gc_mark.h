/* For language runtimes: object kinds, mark procedures, and roots supplied during a collection. */
#ifndef GC_MARK_H
#define GC_MARK_H

#include "gc.h"

GC_BEGIN_C_

/* Descriptors --------------------------------------------------------------------------------- */

/* A descriptor is a word that says where an object's pointers are. Its low bits are a tag. */
#define GC_DS_TAG_BITS 2
#define GC_DS_TAGS 3
/* The word is a byte count: scan that much from the start. */
#define GC_DS_LENGTH 0
/* One bit per word of the object, with the top bit standing for word 0. */
#define GC_DS_BITMAP 1
/* Call a mark procedure. Build these with GC_MAKE_PROC. */
#define GC_DS_PROC 2
/* Without the tag, a signed number n. If n >= 0, the object holds its descriptor at offset n.
 * Otherwise word 0 points to a type, which holds it at offset -n - GC_INDIR_PER_OBJ_BIAS. */
#define GC_DS_PER_OBJECT 3
#define GC_INDIR_PER_OBJ_BIAS 16

/* Mark procedures ----------------------------------------------------------------------------- */

#define GC_LOG_MAX_MARK_PROCS 6
#define GC_MAX_MARK_PROCS 64
/* GC_new_proc never returns an index below this, so compilers may hard-code those. */
#define GC_RESERVED_MARK_PROCS 8
#define GC_GCJ_RESERVED_MARK_PROC_INDEX 0
/* A hint: the bytes that one call typically looks at. */
#define GC_PROC_BYTES 100

#define GC_MAKE_PROC(index, environment)    \
  (GC_DS_PROC | (index) << GC_DS_TAG_BITS | \
   (environment) << (GC_DS_TAG_BITS + GC_LOG_MAX_MARK_PROCS))

/* A position in the marker's work list. Only pass it along. */
#if defined(GC_BUILD) || defined(NOT_GCBUILD)
struct GC_ms_entry;
#else
struct GC_ms_entry {
  void* opaque;
};
#endif

/* Reports an object's pointers with GC_MARK_AND_PUSH and returns the last position it got. It
 * runs with the world stopped, and must tolerate an object that is still all zeros past word 0. */
typedef struct GC_ms_entry* (*GC_mark_proc)(GC_word* object, struct GC_ms_entry* position,
                                            struct GC_ms_entry* limit, GC_word environment);

/* Each _inner function is for a caller that holds the lock. */
GC_API unsigned GC_new_proc(GC_mark_proc procedure);
GC_API unsigned GC_new_proc_inner(GC_mark_proc procedure);

/* Any value may be passed as `candidate`. `slot` is where it was found. */
GC_API struct GC_ms_entry* GC_mark_and_push(void* candidate, struct GC_ms_entry* position,
                                            struct GC_ms_entry* limit, void** slot);

/* No object lies outside these bounds. */
GC_API void* GC_least_plausible_heap_addr;
GC_API void* GC_greatest_plausible_heap_addr;

#define GC_MARK_AND_PUSH(candidate, position, limit, slot)                 \
  ((GC_word)(candidate) < (GC_word)GC_least_plausible_heap_addr ||         \
           (GC_word)(candidate) > (GC_word)GC_greatest_plausible_heap_addr \
       ? (position)                                                        \
       : GC_mark_and_push(candidate, position, limit, slot))

/* Kinds --------------------------------------------------------------------------------------- */

/* A token that GC_new_kind asks for. */
GC_API void** GC_new_free_list(void);
GC_API void** GC_new_free_list_inner(void);

/* Objects of the new kind share `descriptor`, to which `add_size` adds each one's size. */
GC_API unsigned GC_new_kind(void** free_list, GC_word descriptor, int add_size, int zeroed)
    GC_ATTR_NONNULL(1);
GC_API unsigned GC_new_kind_inner(void** free_list, GC_word descriptor, int add_size, int zeroed)
    GC_ATTR_NONNULL(1);

GC_ALLOCATOR_API_ void* GC_generic_malloc(size_t bytes, int kind);
GC_ALLOCATOR_API_ void* GC_generic_malloc_ignore_off_page(size_t bytes, int kind);
GC_ALLOCATOR_API_ void* GC_generic_malloc_uncollectable(size_t bytes, int kind);

/* `size` may be null. */
GC_API int GC_get_kind_and_size(const void* object, size_t* size) GC_ATTR_NONNULL(1);
/* Takes a kind that the call above returned, uncollectable ones too, but not typed or gcj. */
GC_ALLOCATOR_API_ void* GC_generic_or_special_malloc(size_t bytes, int kind);
GC_ALLOCATOR_API_ void* GC_debug_generic_or_special_malloc(size_t bytes, int kind, GC_EXTRA_PARAMS);
#define GC_GENERIC_OR_SPECIAL_MALLOC(bytes, kind) \
  GC_PICK_(GC_generic_or_special_malloc, GC_debug_generic_or_special_malloc)(bytes, GC_AT_(kind))

/* Names an object's type in reports, writing at most GC_TYPE_DESCR_LEN bytes. */
#define GC_TYPE_DESCR_LEN 40
typedef void (*GC_describe_type_fn)(void* object, char* name);
GC_API void GC_register_describe_type_fn(int kind, GC_describe_type_fn describe);

/* From a checked object's base to the program's part of it. */
GC_API GC_ATTR_CONST size_t GC_get_debug_header_size(void);
GC_LEGACY_API_ size_t GC_debug_header_size;
#define GC_USR_PTR_FROM_BASE(base) ((void*)&((char*)(base))[GC_get_debug_header_size()])

/* Taking part in a collection ----------------------------------------------------------------- */

/* Runs under the lock as a collection begins, before any thread is stopped. */
typedef void (*GC_start_callback_proc)(void);
GC_API void GC_set_start_callback(GC_start_callback_proc hook);
GC_API GC_start_callback_proc GC_get_start_callback(void);

/* Runs with the world stopped, to supply roots. Chain to the hook that yours replaces. */
typedef void (*GC_push_other_roots_proc)(void);
GC_API void GC_set_push_other_roots(GC_push_other_roots_proc hook);
GC_API GC_push_other_roots_proc GC_get_push_other_roots(void);

/* For that hook. The range is treated as static data, and may be read after the call. */
GC_API void GC_push_all(void* begin, void* end);
/* The range is treated as a stack, and is read before the call returns. */
GC_API void GC_push_all_eager(void* begin, void* end);
/* As GC_push_all. With `all` zero, unwritten pages may be skipped. */
GC_API void GC_push_conditional(void* begin, void* end, int all);
GC_API void GC_push_finalizer_structures(void);

/* These need the lock, and an object's first byte. */
GC_API int GC_is_marked(const void* object) GC_ATTR_NONNULL(1);
GC_API void GC_set_mark_bit(const void* object) GC_ATTR_NONNULL(1);
GC_API void GC_clear_mark_bit(const void* object) GC_ATTR_NONNULL(1);

/* Visits the objects that the last collection marked. Needs the lock. */
typedef void (*GC_reachable_object_proc)(void* object, size_t bytes, void* data);
GC_API void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc visit, void* data)
    GC_ATTR_NONNULL(1);

/* Whether the address is in a root that the collector found for itself in a loaded module. */
GC_API int GC_is_tmp_root(void* address);

/* Wipes stale pointers from the stack just beyond the caller. Returns `result`. */
GC_API void* GC_clear_stack(void* result);

GC_END_C_

#endif
