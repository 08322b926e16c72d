/* The headers, and their macros, in strict C89 and as a leak detector. Also compiled as C++11. */
#define GC_THREADS
#define GC_INITIAL_HEAP_SIZE (8 << 20)
#define GC_FREE_SPACE_DIVISOR 5
#ifdef __cplusplus
#define GC_DEBUG
#define GC_NAMESPACE
#include <gc/gc_allocator.h>
#include <gc_cpp.h>
#endif
#include <gc/leak_detector.h>
/* That one comes first, as it turns GC_DEBUG on. */
#include <gc.h>
#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gc/javaxfc.h>

#define REQUIRE(condition) \
  if (!(condition)) return __LINE__

static void* lists[GC_TINY_FREELISTS];

int main(void) {
  long *numbers, *cursor;
  void** pair;
  void* cell;
  GC_INIT();
  REQUIRE(GC_get_heap_size() >= GC_INITIAL_HEAP_SIZE && GC_get_free_space_divisor() == 5);

  cursor = numbers = (long*)calloc(4, sizeof(long));
  REQUIRE(GC_USR_PTR_FROM_BASE(GC_base(numbers)) == numbers);
  REQUIRE(GC_POST_INCR(cursor) == numbers && GC_PRE_INCR(cursor, 2) == GC_PTR_ADD(numbers, 3));
  REQUIRE(GC_POST_DECR(cursor) == numbers + 3 && cursor == numbers + 2);

  pair = (void**)GC_CALLOC_EXPLICITLY_TYPED(2, sizeof(void*), 0);
  GC_PTR_STORE(pair, strdup("text"));
  GC_REGISTER_FINALIZER(pair, 0, 0, 0, 0);
  REQUIRE(GC_GENERAL_REGISTER_DISAPPEARING_LINK(pair + 1, numbers) == GC_SUCCESS);
  GC_CONS(cell, pair, GC_HIDE_POINTER(numbers), lists);
  CHECK_LEAKS();
  REQUIRE(GC_NEXT(cell) == pair && GC_REVEAL_POINTER(((void**)cell)[1]) == numbers);
  REQUIRE(strcmp((char*)pair[0], "text") == 0);
  free(realloc(numbers, 100));
  return 0;
}
