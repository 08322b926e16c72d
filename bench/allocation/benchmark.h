// What the allocation benchmarks share. They use only libgc's API, so one binary runs on every
// collector, and each takes the amount of work as a percentage in its first argument.
#pragma once

#define GC_THREADS
#ifdef _WIN32
#define GC_WIN32_PTHREADS
#endif
#include <gc/gc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void expect(bool condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "check failed: %s\n", what);
  exit(1);
}

static inline long argument(int argc, char** argv, int index, long fallback) {
  if (index >= argc) return fallback;
  char* end;
  const long value = strtol(argv[index], &end, 10);
  expect(*end == '\0' && value > 0 && value <= 1000000, "arguments are from 1 to 1000000");
  return value;
}

// Starts the collector and returns `full_size` scaled by the percentage.
static inline long start_benchmark(int argc, char** argv, long full_size) {
  GC_INIT();
  // libgc marks in parallel only for programs that ask.
  if (getenv("BENCH_START_MARKERS")) GC_start_mark_threads();
  return (long)(((int64_t)full_size * argument(argc, argv, 1, 100) + 99) / 100);
}

static inline void* checked(void* object) {
  expect(object != NULL, "there is enough memory");
  return object;
}

#define NEW(type) ((type*)checked(GC_malloc(sizeof(type))))
#define NEW_ARRAY(type, count) ((type*)checked(GC_malloc(sizeof(type) * (size_t)(count))))

// A number in [0, bound), for a bound up to 2^32.
static inline long random_below(uint64_t* state, long bound) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (long)((*state >> 32) * (uint64_t)bound >> 32);
}

// A size from `smallest` up to `smallest << doublings`, each doubling as likely as the next.
static inline long random_size(uint64_t* state, long smallest, long doublings) {
  const long floor = smallest << random_below(state, doublings);
  return floor + random_below(state, floor);
}
