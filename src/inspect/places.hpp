// Addresses of code and static data, in a form that means something once the process is gone.
#pragma once

#include <stillpoint/address.hpp>

#include <cstdint>
#include <span>
#include <string_view>

#include "base/mapped_vector.hpp"
#include "collect/address_table.hpp"
#include "inspect/format.hpp"

namespace stillpoint::inspect {

struct Place {
  std::uint32_t module = 0;  // Counted from one. With zero, the offset is a plain address.
  Address offset = 0;        // As the module's file has it, or from the start of generated code.
};

// Remembers modules as it meets them, since they may be unloaded before the snapshot. Needs the
// heap lock, and works in a stopped world.
class Places {
 public:
  struct Text {
    std::size_t start;
    std::size_t size;
  };
  struct Module {
    ModuleType type;
    Text name;  // Empty for the executable.
    Text build_id;
  };

  Place of_data(Address address);
  Place of_code(Address address);

  std::span<const Module> modules() const { return modules_; }
  std::string_view text(Text part) const { return {texts_.data() + part.start, part.size}; }

 private:
  std::uint32_t number_of(ModuleType type, Address start, std::string_view name,
                          std::string_view build_id);
  Text keep(std::string_view text);

  MappedVector<Module> modules_;
  MappedVector<char> texts_;
  gc::AddressTable<std::uint32_t> latest_at_;
};

extern constinit Places places;

}  // namespace stillpoint::inspect
