// One thread allocates and another frees. Batches pass between them through a bounded ring.
#include <pthread.h>
#include <semaphore.h>

#include "stamped.h"

enum { kBatch = 2048, kRing = 8 };

static long* ring[kRing][kBatch];
static sem_t filled, emptied;
static long batches;

static void wait_for(sem_t* semaphore) {
  while (sem_wait(semaphore) != 0) continue;  // The collector's signal interrupts it.
}

static void* consume(void* unused) {
  for (long batch = 0; batch < batches; ++batch) {
    wait_for(&filled);
    long** objects = ring[batch % kRing];
    for (long i = 0; i < kBatch; ++i) {
      free_stamped(objects[i], batch * kBatch + i);
      objects[i] = NULL;
    }
    sem_post(&emptied);
  }
  return unused;
}

int main(int argc, char** argv) {
  batches = start_benchmark(argc, argv, 5000);
  sem_init(&filled, 0, 0);
  sem_init(&emptied, 0, kRing);
  pthread_t consumer;
  expect(pthread_create(&consumer, NULL, consume, NULL) == 0, "a thread starts");
  uint64_t random = 6;
  for (long batch = 0; batch < batches; ++batch) {
    wait_for(&emptied);
    long** objects = ring[batch % kRing];
    for (long i = 0; i < kBatch; ++i) objects[i] = allocate_stamped(batch * kBatch + i, &random);
    sem_post(&filled);
  }
  pthread_join(consumer, NULL);
  printf("%ld pairs\n", batches * kBatch);
}
