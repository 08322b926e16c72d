// inline_allocation [PERCENT]: the inline path of <stillpoint/gc.h> beside a call to GC_malloc, on
// short lists of one size, and on records of mixed sizes and kinds.
#include <stillpoint/gc.h>
#include <time.h>

#include "allocation/benchmark.h"

enum { kRounds = 9, kLength = 64 };

typedef struct Cell {
  const struct Cell* next;
  void* payload;
} Cell;

#define DEFINE_PATTERNS(way, allocate, allocate_atomic)     \
  static long lists_##way(long count) {                     \
    for (long made = 0; made < count;) {                    \
      const Cell* list = NULL;                              \
      for (int i = 0; i < kLength; ++i, ++made) {           \
        Cell* cell = checked(allocate(sizeof *cell));       \
        cell->next = list;                                  \
        list = cell;                                        \
      }                                                     \
      GC_reachable_here(list);                              \
    }                                                       \
    return count;                                           \
  }                                                         \
  static long records_##way(long count) {                   \
    for (long made = 0; made < count; made += 3) {          \
      Cell* record = checked(allocate(5 * sizeof(void*)));  \
      Cell* field = checked(allocate(sizeof *field));       \
      field->payload = checked(allocate_atomic(made & 31)); \
      record->next = field;                                 \
      GC_reachable_here(record);                            \
    }                                                       \
    return count;                                           \
  }
DEFINE_PATTERNS(called, GC_malloc, GC_malloc_atomic)
DEFINE_PATTERNS(inlined, stillpoint_gc_malloc, stillpoint_gc_malloc_atomic)

static double nanoseconds_each(long (*pattern)(long), long count) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  count = pattern(count);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
         (double)count;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void contest(const char* name, long (*called)(long), long (*inlined)(long), long count) {
  double times[2][kRounds];
  for (int round = 0; round < kRounds; ++round) {
    times[0][round] = nanoseconds_each(called, count);
    times[1][round] = nanoseconds_each(inlined, count);
  }
  for (int way = 0; way < 2; ++way) qsort(times[way], kRounds, sizeof(double), compare);
  const double call = times[0][kRounds / 2], in_line = times[1][kRounds / 2];
  printf("| %s | %.2f ns | %.2f ns | %.2fx |\n", name, call, in_line, call / in_line);
}

int main(int argc, char** argv) {
  const long count = start_benchmark(argc, argv, 30000000);
  puts("| Per object | GC_malloc | Inline | Speed-up |\n|---|---:|---:|---:|");
  contest("lists", lists_called, lists_inlined, count);
  contest("records", records_called, records_inlined, count);
}
