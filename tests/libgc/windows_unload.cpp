// Loads, uses and unloads gc.dll again and again. No memory and no thread may stay behind.
#include <atomic>
#include <cstring>

#include "windows/support.hpp"

using namespace windows_test;

namespace {

void check(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "not so: %s\n", what);
  std::exit(1);
}

std::size_t address_space_in_use() {
  std::size_t total = 0;
  MEMORY_BASIC_INFORMATION region;
  for (char* at = nullptr; VirtualQuery(at, &region, sizeof region) != 0; at += region.RegionSize) {
    if (region.State != MEM_FREE) total += region.RegionSize;
  }
  return total;
}

// Another thread allocates too, and outlives the library.
void use_once() {
  const std::size_t threads_before = thread_ids().size();
  HMODULE library = LoadLibraryW(L"gc.dll");
  check(library != nullptr, "gc.dll loads");
  const auto allocate = function_in<void*(std::size_t)>(library, "GC_malloc");
  function_in<void(unsigned)>(library, "GC_set_markers_count")(2);
  function_in<void()>(library, "GC_allow_register_threads")();
  std::atomic<int> phase = 0;
  HANDLE other = start_plain_thread([&] {
    allocate(16);
    for (phase = 1; phase == 1;) Sleep(1);
  });
  while (phase == 0) Sleep(1);
  void* list = nullptr;
  for (int count = 0; count < 300'000; ++count) {
    void* cell = allocate(100);
    std::memcpy(cell, &list, sizeof list);
    list = cell;
  }
  function_in<void()>(library, "GC_gcollect")();
  check(thread_ids().size() > threads_before + 1, "a helper has started");
  FreeLibrary(library);
  check(GetModuleHandleW(L"gc.dll") == nullptr, "gc.dll is unloaded");
  phase = 2;
  join(other);
  for (int tenth = 0; tenth < 20 && thread_ids().size() != threads_before; ++tenth) Sleep(100);
  check(thread_ids().size() == threads_before, "the helpers have ended");
}

}  // namespace

int main() {
  constexpr std::size_t kSlack = 8 << 20;  // Wine frees a thread's stack when the next one ends.
  use_once();
  const std::size_t before = address_space_in_use();
  for (int round = 0; round < 8; ++round) use_once();
  std::printf("%zu KiB before, %zu after\n", before >> 10, address_space_in_use() >> 10);
  check(address_space_in_use() < before + kSlack, "the memory is given back");
}
