// Whether time grows in step with the job: each is run at a large size and at a tenth of it, in a
// new process. A job makes its things, collects a few times, and lets go of them.
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "allocation/benchmark.h"

enum { collections = 3, fiber_stack_bytes = 16384, object_bytes = 1 << 20 };

static void collect(void) {
  for (int round = 0; round < collections; ++round) GC_gcollect();
}

static void root_ranges(long count) {
  void** slots = checked(calloc(2 * (size_t)count, sizeof(void*)));
  for (long n = 0; n < count; ++n) {
    GC_add_roots(&slots[2 * n], &slots[2 * n + 1]);
    slots[2 * n] = NEW(long);
  }
  collect();
  for (long n = 0; n < count; ++n) GC_remove_roots(&slots[2 * n], &slots[2 * n + 1]);
  free(slots);
}

static ucontext_t scheduler, *running;

static void park(void) { swapcontext(running, &scheduler); }

static void start_fiber(ucontext_t* fiber) {
  getcontext(running = fiber);
  fiber->uc_stack.ss_sp = checked(GC_malloc(fiber_stack_bytes));
  fiber->uc_stack.ss_size = fiber_stack_bytes;
  fiber->uc_link = &scheduler;
  makecontext(fiber, park, 0);
  swapcontext(&scheduler, fiber);
}

static void fibers(long count) {
  ucontext_t* all = NEW_ARRAY(ucontext_t, count);
  for (long n = 0; n < count; ++n) start_fiber(&all[n]);
  collect();
  for (long n = 0; n < count; ++n) swapcontext(&scheduler, &all[n]);
}

static void* wait_twice(void* barrier) {
  void* held = NEW(long);
  pthread_barrier_wait(barrier);
  pthread_barrier_wait(barrier);
  return held;
}

static void threads(long count) {
  pthread_t* all = NEW_ARRAY(pthread_t, count);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
  for (long n = 0; n < count; ++n) {
    expect(pthread_create(&all[n], NULL, wait_twice, &barrier) == 0, "a thread starts");
  }
  pthread_barrier_wait(&barrier);
  collect();
  pthread_barrier_wait(&barrier);
  for (long n = 0; n < count; ++n) pthread_join(all[n], NULL);
}

// The objects are never touched, so this needs address space and no memory.
static void mebibytes(long count) {
  void** all = NEW_ARRAY(void*, count);
  for (long n = 0; n < count; ++n) all[n] = checked(GC_malloc_atomic(object_bytes - 1));
  collect();
  GC_reachable_here(all);
}

static void print_time_each(void (*job)(long), long count) {
  fflush(stdout);
  if (fork() == 0) {
    struct timespec start, end;
    GC_INIT();
    clock_gettime(CLOCK_MONOTONIC, &start);
    job(count);
    clock_gettime(CLOCK_MONOTONIC, &end);
    const double microseconds =
        (double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3;
    printf(" %.2f us |", microseconds / (double)count);
    exit(0);
  }
  int status = -1;
  wait(&status);
  expect(status == 0, "the job ends well");
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(long);
    long count;
  } jobs[] = {{"root ranges", root_ranges, 100000},
              {"fibers", fibers, 10000},
              {"threads", threads, 2000},
              {"MiB of heap", mebibytes, 16384}};
  puts("| Time for each of | A tenth as many | All |\n|---|---:|---:|");
  for (size_t index = 0; index < sizeof jobs / sizeof *jobs; ++index) {
    const long count = jobs[index].count * argument(argc, argv, 1, 100) / 100;
    printf("| %ld %s |", count, jobs[index].name);
    print_time_each(jobs[index].run, count / 10);
    print_time_each(jobs[index].run, count);
    putchar('\n');
  }
}
