// Prints the most "files" ever open in a program that leaves closing them to finalizers. Each
// file lives long enough to grow old, beside a large heap that never changes.
#include <algorithm>
#include <cstdio>
#include <iterator>

#include "libgc/support.hpp"

using namespace libgc_test;

int main() {
  check_loaded_collector();
  static long open_now;
  static void* volatile recent[500];
  static void* volatile ballast;
  for (std::size_t bytes = 0; bytes < 16 * MiB; bytes += 64) {
    void** link = new_slots(7);
    *link = ballast;
    ballast = link;
  }
  long most = 0;
  for (std::size_t count = 0; count < 30'000; ++count) {
    void* file = GC_malloc(32);
    recent[count % std::size(recent)] = file;
    GC_register_finalizer(file, [](void*, void*) { --open_now; }, nullptr, nullptr, nullptr);
    most = std::max(most, ++open_now);
    churn(8 * KiB, 250);
  }
  std::printf("%ld\n", most);
}
