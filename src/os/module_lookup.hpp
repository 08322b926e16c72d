// The loaded module at an address. Nothing here takes a lock or allocates.
#pragma once

#include <stillpoint/address.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace stillpoint::os {

struct ElfImage;

// Valid while the module stays loaded.
class LoadedModule {
 public:
  // Becomes the module that holds `address`. If there is none, it is left as it was.
  bool find(Address address);

  AddressRange range() const { return range_; }
  // What was added to the addresses in its file.
  Address bias() const;
  // Empty for the executable.
  std::string_view path() const;
  std::span<const std::uint8_t> build_id() const;

  // Zero if it has none.
  Address eh_frame_header() const { return eh_frame_header_; }
  // The readable segment that holds `address`, or an empty range.
  AddressRange segment_at(Address address) const;

  // True only for a module that can never be unloaded.
  bool is_permanent() const;
  // Different for each loading, or zero where nothing counts them.
  std::uint32_t load_number() const { return load_number_; }

  // The exported function that holds `address`, or nothing. Slow: it reads every symbol.
  std::string_view symbol_at(Address address) const;

  // Only where modules are ELF.
  ElfImage image() const;

 private:
  AddressRange range_;
  Address eh_frame_header_ = 0;
  const void* handle_ = nullptr;
  const void* headers_ = nullptr;
  std::uint32_t header_count_ = 0;
  std::uint32_t load_number_ = 0;
};

// Empty if it cannot be learned.
std::string_view executable_path(std::span<char> buffer);

}  // namespace stillpoint::os
