// pause [PERCENT [MEGABYTES]]: a server with a large live heap times the gaps between its own
// requests. Each request copies part of an old record; one in ten also replaces a record.
//
// At 100 percent the run replaces the live heap twice over. A collector that stays near libgc's
// memory must therefore trace all of it several times, generational or not.
#include <time.h>

#include "benchmark.h"

enum { kFieldsPerRecord = 15, kFieldBytes = 64, kRecordsPerShelf = 500, kReplaceOneIn = 10 };

// Takes kFieldBytes, with the byte that the collector adds for a pointer past the end.
typedef struct Field {
  struct Field* left;
  struct Field* right;
  long key;
  long values[4];
} Field;

static Field* build_record(long key, int fields) {
  if (fields == 0) return NULL;
  Field* field = NEW(Field);
  field->key = key;
  field->values[0] = fields;
  field->left = build_record(key, fields / 2);
  field->right = build_record(key, fields / 2);
  return field;
}

static long sum_record(const Field* field, long key) {
  if (!field) return 0;
  expect(field->key == key, "a record is intact");
  return field->values[0] + sum_record(field->left, key) + sum_record(field->right, key);
}

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

int main(int argc, char** argv) {
  const long records = argument(argc, argv, 2, 250) * 1000000 / (kFieldsPerRecord * kFieldBytes);
  const long requests = start_benchmark(argc, argv, 2 * records * kReplaceOneIn);
  Field*** shelves = NEW_ARRAY(Field**, records / kRecordsPerShelf + 1);
  for (long key = 0; key < records; ++key) {
    Field*** shelf = &shelves[key / kRecordsPerShelf];
    if (!*shelf) *shelf = NEW_ARRAY(Field*, kRecordsPerShelf);
    (*shelf)[key % kRecordsPerShelf] = build_record(key, kFieldsPerRecord);
  }

  uint64_t random = 7;
  long sum = 0;
  double longest = 0;
  const double start = now_ms();
  double previous = start;
  for (long request = 0; request < requests; ++request) {
    const long key = random_below(&random, records);
    Field** record = &shelves[key / kRecordsPerShelf][key % kRecordsPerShelf];
    sum += sum_record(build_record((*record)->key, 3), key);
    if (request % kReplaceOneIn == 0) *record = build_record(key, kFieldsPerRecord);
    const double time = now_ms();
    if (time - previous > longest) longest = time - previous;
    previous = time;
  }

  for (long key = 0; key < records; ++key) {
    sum += sum_record(shelves[key / kRecordsPerShelf][key % kRecordsPerShelf], key);
  }
  printf("sum %ld\n", sum);
  printf("longest pause\t%.3f\tms\n", longest);
  printf("all requests\t%.3f\ts\n", (previous - start) / 1e3);
  fprintf(stderr, "%lu collections\n", (unsigned long)GC_get_gc_no());
}
