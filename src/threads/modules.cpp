#include <stillpoint/memory.hpp>
#include <stillpoint/modules.hpp>

#include "os/module_lookup.hpp"
#include "os/thread_memory.hpp"
#include "os/threads.hpp"
#include "threads/regions.hpp"

namespace stillpoint {

void with_pinned_modules(FunctionRef<void(const PinnedModules&)> body) {
  const PinnedModules pinned;
  if (!must_wait_in_blocking_region()) return os::with_loader_locked([&] { body(pinned); });
  run_blocking([&] { os::with_loader_locked([&] { run_active([&] { body(pinned); }); }); });
}

std::optional<ModuleInfo> find_module(Address address) {
  os::LoadedModule module;
  if (!module.find(address)) return std::nullopt;
  return ModuleInfo{module.range(), module.bias(), module.path(), module.build_id()};
}

std::string_view own_executable_path(std::span<char> buffer) { return os::executable_path(buffer); }

bool can_read(AddressRange range) { return os::is_readable(range); }

}  // namespace stillpoint
