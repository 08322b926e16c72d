#include <stillpoint/modules.hpp>

#include "os/threads.hpp"
#include "threads/regions.hpp"

namespace stillpoint {

void with_pinned_modules(FunctionRef<void(const PinnedModules&)> body) {
  const PinnedModules pinned;
  if (!must_wait_in_blocking_region()) return os::with_loader_locked([&] { body(pinned); });
  run_blocking([&] { os::with_loader_locked([&] { run_active([&] { body(pinned); }); }); });
}

}  // namespace stillpoint
