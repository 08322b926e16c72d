// Millions of weak references pass through a table. A quarter of their targets are held
// strongly for as long as the reference is there.
#include "benchmark.h"

enum { kSlots = 200000, kHoldOneIn = 4, kUnregisterOneIn = 3 };

typedef struct {
  void* target;  // Holds the serial again.
  long serial;
} WeakReference;

static WeakReference* refer_to(long* target) {
  WeakReference* reference = checked(GC_malloc_atomic(sizeof *reference));
  *reference = (WeakReference){target, *target};
  expect(GC_general_register_disappearing_link(&reference->target, target) == GC_SUCCESS,
         "a link is registered");
  return reference;
}

static void* read_target(void* reference) { return ((WeakReference*)reference)->target; }

static bool is_cleared(WeakReference* reference, const long* held) {
  const long* target = GC_call_with_alloc_lock(read_target, reference);
  expect(!held || target == held, "a link to a reachable object stays");
  expect(!target || *target == reference->serial, "a link never dangles");
  return !target;
}

int main(int argc, char** argv) {
  const long links = start_benchmark(argc, argv, 3000000);
  WeakReference** table = NEW_ARRAY(WeakReference*, kSlots);
  long** held = NEW_ARRAY(long*, kSlots);
  for (long serial = 0; serial < links; ++serial) {
    const long slot = serial % kSlots;
    if (table[slot] && !is_cleared(table[slot], held[slot]) && serial % kUnregisterOneIn == 0) {
      GC_unregister_disappearing_link(&table[slot]->target);
    }
    long* target = NEW_ARRAY(long, 3);
    *target = serial;
    held[slot] = serial % kHoldOneIn == 0 ? target : NULL;
    table[slot] = refer_to(target);
  }
  GC_gcollect();
  long unheld = 0, cleared = 0;
  for (long slot = 0; slot < kSlots && table[slot]; ++slot) {
    unheld += !held[slot];
    cleared += is_cleared(table[slot], held[slot]);
  }
  expect(cleared >= unheld - unheld / 100, "links to dead objects are cleared");
  printf("%ld links\n", links);
}
