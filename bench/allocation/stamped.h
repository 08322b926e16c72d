// Objects of mixed sizes and kinds that can tell whether they were handed out twice.
#pragma once

#include "benchmark.h"

static inline long* allocate_stamped(long stamp, uint64_t* random) {
  const size_t size = (size_t)random_size(random, 16, 4);
  long* object = checked(stamp % 4 == 0 ? GC_malloc_atomic(size) : GC_malloc(size));
  expect(stamp % 4 == 0 || object[1] == 0, "a new object is zeroed");
  object[0] = object[1] = stamp;
  return object;
}

static inline void free_stamped(long* object, long stamp) {
  expect(object[0] == stamp && object[1] == stamp, "an object is intact until it is freed");
  GC_free(object);
}
