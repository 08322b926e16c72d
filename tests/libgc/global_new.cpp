// Linked with libgccpp, plain `new` gives uncollectable objects and fails with bad_alloc.
#include <new>

#include "libgc/support.hpp"

using namespace libgc_test;

int main() {
  check_loaded_collector();
  GC_set_warn_proc(GC_ignore_warn_proc);
  constexpr int uncollectable_kind = 2;
  int* single = new int;
  char* array = new char[100];
  const bool right_kind =
      GC_base(single) && GC_get_kind_and_size(single, nullptr) == uncollectable_kind &&
      GC_base(array) && GC_get_kind_and_size(array, nullptr) == uncollectable_kind;
  const std::size_t freed = GC_get_expl_freed_bytes_since_gc();
  delete single;
  delete[] array;
  if (!right_kind || GC_get_expl_freed_bytes_since_gc() < freed + 100) return 1;
  GC_set_max_heap_size(GiB);  // Half of a 32-bit address space may well be free.
  const volatile std::size_t too_many = PTRDIFF_MAX - KiB;
  try {
    GC_noop1(word(new char[too_many]));
  } catch (const std::bad_alloc&) {
    return 0;
  }
  return 3;
}
