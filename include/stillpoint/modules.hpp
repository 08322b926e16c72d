// The executable and its shared libraries, held in place.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stillpoint {

// Valid while the module stays loaded.
struct ModuleInfo {
  AddressRange range;
  Address bias;           // What was added to the addresses in its file.
  std::string_view path;  // Empty for the executable.
  std::span<const std::uint8_t> build_id;
};

// Neither takes a lock or allocates. The path is empty if it cannot be learned.
STILLPOINT_API std::optional<ModuleInfo> find_module(Address address);
STILLPOINT_API std::string_view own_executable_path(std::span<char> buffer);

struct DataSegment {
  const char* module_path;  // Empty for the executable.
  AddressRange range;
  bool in_executable;
};

class PinnedModules;

// Runs `body` under the loader's lock, which comes before every other lock. It may be called
// from a library constructor or from the program's own walk over the modules. Once any thread
// has attached, the child of a fork finds that lock free. `body` must return.
STILLPOINT_API void with_pinned_modules(FunctionRef<void(const PinnedModules&)> body);

// The proof that no module comes or goes. It belongs to the thread that pinned them.
class PinnedModules {
 public:
  PinnedModules(const PinnedModules&) = delete;
  PinnedModules& operator=(const PinnedModules&) = delete;

  // The data of every module that is still writable after relocation. It waits for no lock and
  // allocates nothing, so it may run in a stopped world.
  STILLPOINT_API void for_each_data_segment(FunctionRef<void(const DataSegment&)> visit) const;

 private:
  friend void with_pinned_modules(FunctionRef<void(const PinnedModules&)> body);
  PinnedModules() = default;
};

}  // namespace stillpoint
