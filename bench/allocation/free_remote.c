// One thread allocates and another frees. Batches pass between them through a bounded ring, with
// no semaphore, whose cost differs far more between systems than the collector's.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "stamped.h"

enum { kBatch = 2048, kRing = 8 };

static long* ring[kRing][kBatch];
static atomic_long filled, emptied;
static long batches;

static void wait_for(atomic_long* count, long least) {
  while (*count < least) sched_yield();
}

static void* consume(void* unused) {
  for (long batch = 0; batch < batches; ++batch) {
    wait_for(&filled, batch + 1);
    long** objects = ring[batch % kRing];
    for (long i = 0; i < kBatch; ++i) {
      free_stamped(objects[i], batch * kBatch + i);
      objects[i] = NULL;
    }
    ++emptied;
  }
  return unused;
}

int main(int argc, char** argv) {
  batches = start_benchmark(argc, argv, 5000);
  pthread_t consumer;
  expect(pthread_create(&consumer, NULL, consume, NULL) == 0, "a thread starts");
  uint64_t random = 6;
  for (long batch = 0; batch < batches; ++batch) {
    wait_for(&emptied, batch + 1 - kRing);
    long** objects = ring[batch % kRing];
    for (long i = 0; i < kBatch; ++i) objects[i] = allocate_stamped(batch * kBatch + i, &random);
    ++filled;
  }
  pthread_join(consumer, NULL);
  printf("%ld pairs\n", batches * kBatch);
}
