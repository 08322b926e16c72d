// One thread frees all that it allocates, in random order, as a C++ program would.
#include "stamped.h"

enum { kSlots = 1000 };

int main(int argc, char** argv) {
  const long pairs = start_benchmark(argc, argv, 25000000);
  uint64_t random = 5;
  long* objects[kSlots] = {0};
  long stamps[kSlots] = {0};
  for (long stamp = 1; stamp <= pairs; ++stamp) {
    const long slot = random_below(&random, kSlots);
    if (objects[slot]) free_stamped(objects[slot], stamps[slot]);
    objects[slot] = allocate_stamped(stamp, &random);
    stamps[slot] = stamp;
  }
  printf("%ld pairs\n", pairs);
}
