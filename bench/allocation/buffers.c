// Several text buffers and pointer vectors grow by GC_realloc at once, to between 64 bytes and
// 2 MiB. The latest finished ones stay live.
#include "benchmark.h"

enum { kGrowing = 8, kKept = 64, kChunk = 64 };

typedef struct {
  char* bytes;
  long size;
  long capacity;
  long goal;
  long* words[kChunk / sizeof(long*)];  // What is appended, again and again.
} Buffer;

static Buffer* start_buffer(long serial, uint64_t* random) {
  Buffer* buffer = NEW(Buffer);
  const bool holds_pointers = serial % 3 == 0;
  buffer->bytes = checked(holds_pointers ? GC_malloc(kChunk) : GC_malloc_atomic(kChunk));
  buffer->capacity = kChunk;
  buffer->goal = random_size(random, kChunk, 15);
  long* element = checked(GC_malloc_atomic(sizeof(long)));
  *element = buffer->goal;
  for (size_t i = 0; i < kChunk / sizeof(long*); ++i) buffer->words[i] = element;
  return buffer;
}

static void append(Buffer* buffer) {
  if (buffer->size + kChunk > buffer->capacity) {
    buffer->capacity += buffer->capacity / 2 + kChunk;
    buffer->bytes = checked(GC_realloc(buffer->bytes, (size_t)buffer->capacity));
  }
  memcpy(buffer->bytes + buffer->size, buffer->words, kChunk);
  buffer->size += kChunk;
}

static long check_buffer(const Buffer* buffer) {
  expect(*buffer->words[0] == buffer->goal, "an element is intact");
  for (long at = buffer->size - kChunk; at >= 0; at -= 64 * kChunk) {
    expect(memcmp(buffer->bytes + at, buffer->words, kChunk) == 0, "growth keeps the contents");
  }
  return buffer->size;
}

int main(int argc, char** argv) {
  const long buffers = start_benchmark(argc, argv, 12000);
  uint64_t random = 4;
  Buffer* growing[kGrowing] = {0};
  Buffer* kept[kKept] = {0};
  long bytes = 0;
  for (long serial = 0; serial < buffers;) {
    Buffer** buffer = &growing[random_below(&random, kGrowing)];
    if (!*buffer) *buffer = start_buffer(serial++, &random);
    for (int i = 0; i < 32 && (*buffer)->size < (*buffer)->goal; ++i) append(*buffer);
    if ((*buffer)->size < (*buffer)->goal) continue;
    Buffer** slot = &kept[random_below(&random, kKept)];
    if (*slot) bytes += check_buffer(*slot);
    *slot = *buffer;
    *buffer = NULL;
  }
  printf("%ld bytes\n", bytes);
}
