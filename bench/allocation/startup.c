// Allocates one object and exits.
#include <gc/gc.h>

int main(void) {
  GC_INIT();
  const long* object = GC_malloc(sizeof *object);
  return object && *object == 0 ? 0 : 1;
}
