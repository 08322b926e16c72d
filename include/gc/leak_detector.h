/* Turns a C file's malloc family into checked allocation. With GC_FIND_LEAK in the environment,
 * or after GC_set_find_leak(1), CHECK_LEAKS() and exit report where each lost block came from. */
#ifndef GC_LEAK_DETECTOR_H
#define GC_LEAK_DETECTOR_H

#ifndef GC_DEBUG
#define GC_DEBUG
#endif
#include "gc.h"

/* The C library's declarations have to be read before their names are taken over. */
#ifndef GC_DONT_INCLUDE_STDLIB
#include <stdlib.h>
#include <string.h>
#endif

#undef calloc
#undef free
#undef malloc
#undef memalign
#undef posix_memalign
#undef realloc
#undef strdup
#undef strndup

/* A product that overflows becomes a request that fails. */
static GC_ATTRIBUTE_((__unused__)) size_t GC_array_bytes_(size_t count, size_t bytes) {
  return bytes != 0 && count > ~(size_t)0 / bytes ? ~(size_t)0 / 2 : count * bytes;
}

#define calloc(count, bytes) GC_MALLOC(GC_array_bytes_(count, bytes))
#define free(block) GC_FREE(block)
#define malloc(bytes) GC_MALLOC(bytes)
#define memalign(alignment, bytes) GC_memalign(alignment, bytes)
#define posix_memalign(result, alignment, bytes) GC_posix_memalign(result, alignment, bytes)
#define realloc(block, bytes) GC_REALLOC(block, bytes)
#define strdup(text) GC_STRDUP(text)
#define strndup(text, limit) GC_STRNDUP(text, limit)

#ifdef GC_REQUIRE_WCSDUP
#include <wchar.h>
#undef wcsdup
#define wcsdup(text) GC_WCSDUP(text)
#endif

#ifndef CHECK_LEAKS
#define CHECK_LEAKS GC_gcollect
#endif

#endif
