// The loaded modules, known without the loader's lock.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstdint>

namespace stillpoint::os {

struct ListedModule {
  AddressRange image;
  const char* path;  // In UTF-8.
  bool is_executable;
  std::uint32_t load_number;  // From one.
};

// Takes no lock and allocates nothing. Unless the modules are pinned, one may go at any moment.
void for_each_module(FunctionRef<void(const ListedModule&)> visit);

}  // namespace stillpoint::os
