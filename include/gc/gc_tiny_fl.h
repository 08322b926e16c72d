/* The units of the free lists that <gc/gc_inline.h> keeps in the client. Programs compile these
 * numbers in, so they never change. */
#ifndef GC_TINY_FL_H
#define GC_TINY_FL_H

/* Sizes and alignments are multiples of a granule. */
#define GC_GRANULE_WORDS 2

/* List n holds objects of n granules. */
#if defined(__LP64__) || defined(_WIN64)
#define GC_GRANULE_BYTES 16
#define GC_TINY_FREELISTS 25
#else
#define GC_GRANULE_BYTES 8
#define GC_TINY_FREELISTS 33
#endif

#define GC_WORDS_TO_GRANULES(words) ((words) / GC_GRANULE_WORDS)
#define GC_RAW_BYTES_FROM_INDEX(list) (GC_GRANULE_BYTES * (list))

#endif
