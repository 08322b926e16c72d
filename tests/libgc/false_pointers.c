// Memory stays bounded beside tables of random integers. With 32-bit addresses, dozens of them aim
// into every megabyte of heap. Each scenario holds about a megabyte and allocates hundreds.
#include <gc.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MiB = 1 << 20, table_size = 20000, most_heap = 24 * MiB };

static uint32_t static_table[table_size];
static uint32_t* volatile heap_table;
static void* volatile recent[4];

static void fill(uint32_t* table, uint64_t seed) {
  for (int index = 0; index < table_size; ++index) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    table[index] = (uint32_t)(seed >> 32);
  }
}

// One false pointer to any cell would keep most of its list.
static void lists(void) {
  for (int round = 0; round < 400; ++round) {
    void** list = NULL;
    for (int length = 0; length < 8000; ++length) {
      void** cell = GC_MALLOC(24);
      *cell = list;
      list = cell;
    }
    recent[round % 4] = list;
  }
}

// One false pointer to a small object would keep the large one that it owns.
static void owners(void) {
  for (int round = 0; round < 3000; ++round) {
    void** owner = GC_MALLOC(6000);
    *owner = GC_MALLOC_ATOMIC(100000);
    recent[round % 4] = owner;
  }
}

static void buffers(void) {
  for (int round = 0; round < 1000; ++round) recent[round % 4] = GC_MALLOC_ATOMIC(300000);
}

static int is_bounded(const char* name, void (*scenario)(void)) {
  scenario();
  GC_gcollect();
  const unsigned long used = (unsigned long)GC_get_memory_use();
  printf("%s: %lu KiB in use\n", name, used >> 10);
  return used < 4 * MiB && GC_get_heap_size() < most_heap;
}

int main(void) {
  GC_INIT();
  fill(static_table, 1);
  heap_table = GC_MALLOC(sizeof static_table);
  fill(heap_table, 2);
  const int bounded =
      is_bounded("lists", lists) & is_bounded("owners", owners) & is_bounded("buffers", buffers);
  printf("%lu KiB of heap\n", (unsigned long)GC_get_heap_size() >> 10);
  GC_reachable_here(static_table);
  return bounded ? EXIT_SUCCESS : EXIT_FAILURE;
}
