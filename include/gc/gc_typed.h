/* Objects with a declared layout: only the words named in a bitmap are scanned.
 *
 *   GC_word layout[GC_BITMAP_SIZE(struct node)] = {0};
 *   GC_set_bit(layout, GC_WORD_OFFSET(struct node, next));
 *   node_type = GC_make_descriptor(layout, GC_WORD_LEN(struct node));
 *   node = GC_malloc_explicitly_typed(sizeof(struct node), node_type); */
#ifndef GC_TYPED_H
#define GC_TYPED_H

#include "gc.h"

GC_BEGIN_C_

typedef GC_word* GC_bitmap;
typedef GC_word GC_descr;

#define GC_WORDSZ (sizeof(GC_word) * 8)
#define GC_WORD_LEN(type) (sizeof(type) / sizeof(GC_word))
#define GC_WORD_OFFSET(type, field) (offsetof(type, field) / sizeof(GC_word))
#define GC_BITMAP_SIZE(type) (GC_WORD_LEN(type) / GC_WORDSZ + (GC_WORD_LEN(type) % GC_WORDSZ != 0))

#define GC_BIT_MASK_(bit) ((GC_word)1 << (bit) % GC_WORDSZ)
#define GC_get_bit(bitmap, bit) ((GC_word)(((bitmap)[(bit) / GC_WORDSZ] & GC_BIT_MASK_(bit)) != 0))
#define GC_set_bit(bitmap, bit) ((bitmap)[(bit) / GC_WORDSZ] |= GC_BIT_MASK_(bit))

/* Call it once per type: a long layout is stored for good. Words past `bits` are not scanned. */
GC_API GC_descr GC_make_descriptor(const GC_word* bitmap, size_t bits);

/* Zeroed. The size must cover the layout, and GC_realloc does not apply. */
GC_ALLOCATOR_API_ void* GC_malloc_explicitly_typed(size_t bytes, GC_descr layout);
GC_ALLOCATOR_API_ void* GC_malloc_explicitly_typed_ignore_off_page(size_t bytes, GC_descr layout);
/* An array whose every element has the layout. */
GC_API GC_ATTR_MALLOC GC_ATTR_CALLOC_SIZE(1,
                                          2) void* GC_calloc_explicitly_typed(size_t count,
                                                                              size_t element_bytes,
                                                                              GC_descr layout);

GC_END_C_

/* Checked objects have no layout, and are scanned whole. */
#define GC_MALLOC_EXPLICITLY_TYPED(bytes, layout) \
  GC_PICK_(GC_malloc_explicitly_typed(bytes, layout), ((void)(layout), GC_MALLOC(bytes)))
#define GC_CALLOC_EXPLICITLY_TYPED(count, bytes, layout)     \
  GC_PICK_(GC_calloc_explicitly_typed(count, bytes, layout), \
           GC_MALLOC_EXPLICITLY_TYPED((count) * (bytes), layout))

#endif
