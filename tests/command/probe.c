// A libgc client that prints which file its collector came from.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gc/gc.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  closefrom(STDERR_FILENO + 1);  // As a daemon would, before the collector starts.
  GC_INIT();
  Dl_info module;
  if (!dladdr((void*)GC_malloc, &module)) return 1;
  puts(module.dli_fname);
  return GC_malloc(1) ? 0 : 1;
}
