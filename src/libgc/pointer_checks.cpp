// libgc's entry points for checking pointers.
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::libgc;

// Any address outside the heap may be in some thread's stack, so only heap addresses can fail.
void* GC_is_visible(void* address) {
  const auto object = collector.heap().space().find_slot(address_of(address));
  if (address_of(address) % alignof(void*) != 0 ||
      (object && !collector.heap().kinds()[object->kind].has_pointers())) {
    abort_with("GC_is_visible: the collector would not see a pointer stored there");
  }
  return address;
}
