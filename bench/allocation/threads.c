// threads [PERCENT [THREADS]]: a fixed amount of work is shared between threads. Each builds
// small trees and strings, and keeps a few of them for a while.
#include <pthread.h>

#include "tree.h"

enum { kKeptInAll = 4096, kKeepOneIn = 16 };

typedef struct {
  Tree* tree;
  int depth;
  char* text;  // Starts with the depth.
} Job;

typedef struct {
  pthread_t thread;
  uint64_t seed;
  long jobs;
  long kept;
  long nodes;
} Worker;

static long check_job(const Job* job) {
  expect(job->text[0] == job->depth, "a string is intact");
  return check_tree(job->tree, job->depth);
}

static void* work(void* data) {
  Worker* worker = data;
  uint64_t random = worker->seed;
  Job** kept = NEW_ARRAY(Job*, worker->kept);
  long nodes = 0;
  for (long i = 0; i < worker->jobs; ++i) {
    Job* job = NEW(Job);
    job->depth = 1 + (int)random_below(&random, 7);
    job->tree = build_tree(job->depth);
    const size_t length = (size_t)random_size(&random, 16, 5);
    job->text = memset(checked(GC_malloc_atomic(length)), job->depth, length);
    nodes += check_job(job);
    if (i % kKeepOneIn != 0) continue;
    Job** slot = &kept[random_below(&random, worker->kept)];
    if (*slot) nodes += check_job(*slot);
    *slot = job;
  }
  worker->nodes = nodes;
  return NULL;
}

int main(int argc, char** argv) {
  const long jobs = start_benchmark(argc, argv, 640000);
  const long count = argument(argc, argv, 2, 2);
  Worker* workers = NEW_ARRAY(Worker, count);
  for (long i = 0; i < count; ++i) {
    workers[i] =
        (Worker){.seed = (uint64_t)i, .jobs = jobs / count, .kept = 1 + kKeptInAll / count};
    expect(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "a thread starts");
  }
  long nodes = 0;
  for (long i = 0; i < count; ++i) {
    pthread_join(workers[i].thread, NULL);
    nodes += workers[i].nodes;
  }
  printf("%ld nodes\n", nodes);
}
