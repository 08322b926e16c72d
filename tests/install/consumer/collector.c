/* A program written for libgc. It prints the file that its collector came from. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gc.h>
#include <stdio.h>
#include <stillpoint/gc.h>

struct cell {
  struct cell* next;
  long value;
};

int main(void) {
  struct cell *kept = NULL, *cell;
  long i, sum = 0;
  Dl_info module;
  GC_INIT();
  for (i = 0; i < 2000000; ++i) {
    cell = GC_NEW(struct cell);
    cell->value = 1;
    if (i % 1000 != 0) continue;
    cell->next = kept;
    kept = cell;
  }
  GC_gcollect();
  for (cell = kept; cell; cell = cell->next) sum += cell->value;
  if (sum != 2000 || !dladdr((void*)GC_malloc, &module)) return 1;
  puts(module.dli_fname);
  return 0;
}
