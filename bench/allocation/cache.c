// A cache whose entries, from 16 bytes to 64 KiB, are replaced at random and so die old.
#include "benchmark.h"

enum { kSlots = 60000, kHugeOneIn = 500 };

typedef struct {
  long serial;
  char* key;
  unsigned char* body;  // Filled with the serial's low byte.
  long body_size;
  char** headers;  // Each is the key.
  long header_count;
} Entry;

static Entry* make_entry(long serial, uint64_t* random) {
  Entry* entry = NEW(Entry);
  entry->serial = serial;
  entry->key = checked(GC_malloc_atomic((size_t)random_size(random, 8, 3)));
  memcpy(entry->key, &serial, sizeof serial);
  const bool huge = random_below(random, kHugeOneIn) == 0;
  entry->body_size = huge ? random_size(random, 4096, 4) : random_size(random, 16, 8);
  entry->body = checked(GC_malloc_atomic((size_t)entry->body_size));
  memset(entry->body, (unsigned char)serial, (size_t)entry->body_size);
  entry->header_count = random_size(random, 1, 5);
  entry->headers = NEW_ARRAY(char*, entry->header_count);
  for (long i = 0; i < entry->header_count; ++i) entry->headers[i] = entry->key;
  return entry;
}

static long check_entry(const Entry* entry) {
  const char* key = entry->headers[entry->header_count - 1];
  expect(memcmp(key, &entry->serial, sizeof entry->serial) == 0, "a key is intact");
  expect(entry->body[entry->body_size - 1] == (unsigned char)entry->serial, "a body is intact");
  return entry->body_size;
}

int main(int argc, char** argv) {
  const long insertions = start_benchmark(argc, argv, 1200000);
  uint64_t random = 3;
  Entry** slots = NEW_ARRAY(Entry*, kSlots);
  long bytes = 0;
  for (long serial = 0; serial < insertions; ++serial) {
    Entry** slot = &slots[random_below(&random, kSlots)];
    if (*slot && serial % 8 == 0) bytes += check_entry(*slot);
    *slot = make_entry(serial, &random);
  }
  for (long i = 0; i < kSlots; ++i) bytes += slots[i] ? check_entry(slots[i]) : 0;
  printf("%ld bytes checked\n", bytes);
}
