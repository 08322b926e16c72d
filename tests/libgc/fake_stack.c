/* Built with AddressSanitizer, which moves `slots` off the real stack. */
#include <gc/gc.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>

enum { count = 100 };

__attribute__((noinline)) static void fill(void** slots, void** links) {
  for (int index = 0; index < count; ++index) {
    links[index] = slots[index] = GC_malloc(48);
    GC_general_register_disappearing_link(&links[index], slots[index]);
  }
}

int main(void) {
  void* slots[count];
  void** links = calloc(count, sizeof *links);
  if (!__asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(), slots, NULL, NULL)) {
    puts("The slots are not on a fake stack.");
    abort();
  }
  fill(slots, links);
  GC_gcollect();
  int lost = 0;
  for (int index = 0; index < count; ++index) lost += links[index] != slots[index];
  printf("%d objects were lost.\n", lost);
  free(links);
  return lost != 0;
}
