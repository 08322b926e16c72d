// libgc's entry points for describing the collector's state to a person.
#include "base/check.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::libgc;

void GC_dump() {
  const StartedLock lock;
  report("after ", GC_get_gc_no(), " collections: ", GC_get_heap_size(), " bytes of heap, ",
         GC_get_free_bytes(), " free, ", collector.finalizers().registered().size(),
         " finalizers, ", collector.short_links().targets().size(), " disappearing links");
}
