// libgccpp puts the global operator new on the collector.
#include <gc_cpp.h>

int main() {
  GC_INIT();
  int* volatile number = new int(1);
  const bool on_collector = GC_base(number) != nullptr;
  delete number;
  return on_collector ? 0 : 1;
}
