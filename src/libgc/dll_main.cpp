// Unloading gc.dll. No thread may be inside it, and every object goes with it.

#include <windows.h>

#include <stillpoint/threads.hpp>

#include <cstdlib>

#include "libgc/runtime.hpp"
#include "os/unloading.hpp"

namespace stillpoint::libgc {
namespace {

constinit bool is_unloading = false;

// libstillpoint stays, with its threads attached, and may see this library loaded again.
void clean_up() {
  if (!is_unloading) return;
  if (is_initialized()) {
    retire_helpers();
    set_runtime_hooks({});
    list_threads([](Thread& thread) {
      thread.set_runtime_data(nullptr);
      thread.set_stack_base(0);
    });
    collector.heap().space().unmap();
  }
  os::unmap_own_pages();
}

}  // namespace
}  // namespace stillpoint::libgc

extern "C" BOOL WINAPI DllMain(HINSTANCE, DWORD reason, void* process_is_exiting) {
  using namespace stillpoint::libgc;
  // The library's other exit handlers run after this function, and still need the heap.
  if (reason == DLL_PROCESS_ATTACH) return std::atexit(clean_up) == 0;
  if (reason == DLL_PROCESS_DETACH) is_unloading = process_is_exiting == nullptr;
  return TRUE;
}
