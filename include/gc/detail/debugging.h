/* Part of <gc/gc.h>: checked allocation, pointer checks, dumps, and the upper-case macros that
 * choose between plain and checked calls by GC_DEBUG. */

GC_BEGIN_C_

/* A checked object carries its source location in a header and a guard word at each end.
 * Collections and GC_debug_free report damage. GC_base gives the header's address, so use the
 * GC_debug_ calls, or the macros, for everything done to such an object. */
#define GC_EXTRAS __FILE__, __LINE__
#define GC_EXTRA_PARAMS const char *s, int i

GC_ALLOCATOR_API_ void* GC_debug_malloc(size_t bytes, GC_EXTRA_PARAMS);
GC_ALLOCATOR_API_ void* GC_debug_malloc_atomic(size_t bytes, GC_EXTRA_PARAMS);
GC_ALLOCATOR_API_ void* GC_debug_malloc_uncollectable(size_t bytes, GC_EXTRA_PARAMS);
GC_ALLOCATOR_API_ void* GC_debug_malloc_atomic_uncollectable(size_t bytes, GC_EXTRA_PARAMS);
GC_ALLOCATOR_API_ void* GC_debug_malloc_ignore_off_page(size_t bytes, GC_EXTRA_PARAMS);
GC_ALLOCATOR_API_ void* GC_debug_malloc_atomic_ignore_off_page(size_t bytes, GC_EXTRA_PARAMS);
GC_API GC_ATTR_MALLOC char* GC_debug_strdup(const char* text, GC_EXTRA_PARAMS);
GC_API GC_ATTR_MALLOC char* GC_debug_strndup(const char* text, size_t limit, GC_EXTRA_PARAMS)
    GC_ATTR_NONNULL(1);
#if defined(GC_REQUIRE_WCSDUP) || defined(GC_BUILD)
GC_API GC_ATTR_MALLOC wchar_t* GC_debug_wcsdup(const wchar_t* text, GC_EXTRA_PARAMS)
    GC_ATTR_NONNULL(1);
#endif
GC_API GC_ATTR_ALLOC_SIZE(2) void* GC_debug_realloc(void* object, size_t bytes, GC_EXTRA_PARAMS);
GC_API void GC_debug_free(void* object);

/* With the signatures of malloc and realloc, and so without a location. */
GC_ALLOCATOR_API_ void* GC_debug_malloc_replacement(size_t bytes);
GC_API GC_ATTR_ALLOC_SIZE(2) void* GC_debug_realloc_replacement(void* object, size_t bytes);

GC_API GC_finalizer_registrar_ GC_debug_register_finalizer;
GC_API GC_finalizer_registrar_ GC_debug_register_finalizer_ignore_self;
GC_API GC_finalizer_registrar_ GC_debug_register_finalizer_no_order;
GC_API GC_finalizer_registrar_ GC_debug_register_finalizer_unreachable;
GC_API void GC_debug_register_displacement(size_t offset);
GC_API void GC_debug_end_stubborn_change(const void* object) GC_ATTR_NONNULL(1);
GC_API void GC_debug_ptr_store_and_dirty(void* slot, const void* value);

/* Each check returns its first argument. A failure calls the matching hook, which by default
 * aborts. */

/* Both addresses lie in one object, or neither is in the heap. */
GC_API void* GC_same_obj(void* first, void* second);
GC_API void (*GC_same_obj_print_proc)(void* first, void* second);
/* A pointer stored at this address would be found. */
GC_API void* GC_is_visible(void* slot);
GC_API void (*GC_is_visible_print_proc)(void* slot);
/* This value, stored in the heap, would keep its object alive. */
GC_API void* GC_is_valid_displacement(void* pointer);
GC_API void (*GC_is_valid_displacement_print_proc)(void* pointer);
/* Advance *pointer within its object. They return the new and the old value. */
GC_API void* GC_pre_incr(void** pointer, ptrdiff_t bytes) GC_ATTR_NONNULL(1);
GC_API void* GC_post_incr(void** pointer, ptrdiff_t bytes) GC_ATTR_NONNULL(1);

/* Descriptions for people, on standard output. Only GC_dump takes the lock. */
GC_API void GC_dump(void);
GC_API void GC_dump_named(const char* title);
GC_API void GC_dump_regions(void);
GC_API void GC_dump_finalization(void);

/* "Stubborn" objects are ordinary ones. */
GC_LEGACY_API_ void* GC_malloc_stubborn(size_t bytes);
GC_LEGACY_API_ void* GC_debug_malloc_stubborn(size_t bytes, GC_EXTRA_PARAMS);
GC_LEGACY_API_ void GC_change_stubborn(const void* object);
GC_LEGACY_API_ void GC_debug_change_stubborn(const void* object);

GC_END_C_

/* GC_PICK_ names the plain or the checked function. GC_AT_ appends the location for the latter.
 * GC_OBJECT_ turns the program's pointer into the collector's. */
#ifdef GC_DEBUG
#define GC_PICK_(plain, checked) checked
#define GC_AT_(last) last, GC_EXTRAS
#define GC_OBJECT_(pointer) GC_base((void*)(pointer))
#else
#define GC_PICK_(plain, checked) plain
#define GC_AT_(last) last
#define GC_OBJECT_(pointer) pointer
#endif

#ifdef GC_DEBUG_REPLACEMENT
#define GC_MALLOC(bytes) GC_debug_malloc_replacement(bytes)
#define GC_REALLOC(object, bytes) GC_debug_realloc_replacement(object, bytes)
#else
#define GC_MALLOC(bytes) GC_PICK_(GC_malloc, GC_debug_malloc)(GC_AT_(bytes))
#define GC_REALLOC(object, bytes) GC_PICK_(GC_realloc, GC_debug_realloc)(object, GC_AT_(bytes))
#endif
#define GC_MALLOC_ATOMIC(bytes) GC_PICK_(GC_malloc_atomic, GC_debug_malloc_atomic)(GC_AT_(bytes))
#define GC_MALLOC_UNCOLLECTABLE(bytes) \
  GC_PICK_(GC_malloc_uncollectable, GC_debug_malloc_uncollectable)(GC_AT_(bytes))
#define GC_MALLOC_ATOMIC_UNCOLLECTABLE(bytes) \
  GC_PICK_(GC_malloc_atomic_uncollectable, GC_debug_malloc_atomic_uncollectable)(GC_AT_(bytes))
#define GC_MALLOC_IGNORE_OFF_PAGE(bytes) \
  GC_PICK_(GC_malloc_ignore_off_page, GC_debug_malloc_ignore_off_page)(GC_AT_(bytes))
#define GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(bytes) \
  GC_PICK_(GC_malloc_atomic_ignore_off_page, GC_debug_malloc_atomic_ignore_off_page)(GC_AT_(bytes))
#define GC_STRDUP(text) GC_PICK_(GC_strdup, GC_debug_strdup)(GC_AT_(text))
#define GC_STRNDUP(text, limit) GC_PICK_(GC_strndup, GC_debug_strndup)(text, GC_AT_(limit))
#define GC_WCSDUP(text) GC_PICK_(GC_wcsdup, GC_debug_wcsdup)(GC_AT_(text))

#define GC_FREE(object) GC_PICK_(GC_free, GC_debug_free)(object)
#define GC_REGISTER_DISPLACEMENT(offset) \
  GC_PICK_(GC_register_displacement, GC_debug_register_displacement)(offset)
#define GC_END_STUBBORN_CHANGE(object) \
  GC_PICK_(GC_end_stubborn_change, GC_debug_end_stubborn_change)(object)
#define GC_PTR_STORE_AND_DIRTY(slot, value) \
  GC_PICK_(GC_ptr_store_and_dirty, GC_debug_ptr_store_and_dirty)(slot, value)

#define GC_REGISTER_FINALIZER GC_PICK_(GC_register_finalizer, GC_debug_register_finalizer)
#define GC_REGISTER_FINALIZER_IGNORE_SELF \
  GC_PICK_(GC_register_finalizer_ignore_self, GC_debug_register_finalizer_ignore_self)
#define GC_REGISTER_FINALIZER_NO_ORDER \
  GC_PICK_(GC_register_finalizer_no_order, GC_debug_register_finalizer_no_order)
#define GC_REGISTER_FINALIZER_UNREACHABLE \
  GC_PICK_(GC_register_finalizer_unreachable, GC_debug_register_finalizer_unreachable)
#define GC_GENERAL_REGISTER_DISAPPEARING_LINK(link, target) \
  GC_general_register_disappearing_link(link, GC_OBJECT_(target))
#define GC_REGISTER_LONG_LINK(link, target) GC_register_long_link(link, GC_OBJECT_(target))

/* One object of a type, or null. */
#define GC_NEW_WITH_(allocate, type) ((type*)allocate(sizeof(type)))
#define GC_NEW(type) GC_NEW_WITH_(GC_MALLOC, type)
#define GC_NEW_ATOMIC(type) GC_NEW_WITH_(GC_MALLOC_ATOMIC, type)
#define GC_NEW_UNCOLLECTABLE(type) GC_NEW_WITH_(GC_MALLOC_UNCOLLECTABLE, type)

#define GC_MALLOC_STUBBORN GC_MALLOC
#define GC_NEW_STUBBORN GC_NEW
#define GC_CHANGE_STUBBORN GC_change_stubborn

/* C's pointer arithmetic and assignment, checked under GC_DEBUG. */
#if defined(GC_DEBUG) && defined(__GNUC__)
#define GC_STEP_(step, pointer, count) \
  ((__typeof__(pointer))step((void**)&(pointer), (count) * (ptrdiff_t)sizeof *(pointer)))
#define GC_PTR_ADD(pointer, count) \
  ((__typeof__((pointer) + 0))GC_same_obj((void*)&(pointer)[count], (void*)(pointer)))
#define GC_PRE_INCR(pointer, count) GC_STEP_(GC_pre_incr, pointer, count)
#define GC_POST_INCR(pointer) GC_STEP_(GC_post_incr, pointer, 1)
#define GC_POST_DECR(pointer) GC_STEP_(GC_post_incr, pointer, -1)
#else
#define GC_PTR_ADD(pointer, count) ((pointer) + (count))
#define GC_PRE_INCR(pointer, count) ((pointer) += (count))
#define GC_POST_INCR(pointer) ((pointer)++)
#define GC_POST_DECR(pointer) ((pointer)--)
#endif
#define GC_PTR_STORE(slot, value)                             \
  (GC_NEXT(GC_PICK_((void*), GC_is_visible)((void*)(slot))) = \
       GC_PICK_((void*), GC_is_valid_displacement)((void*)(value)))
