// An ELF file as the loader has mapped it.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <link.h>

#include <span>
#include <string_view>

namespace stillpoint::os {

using ProgramHeader = ElfW(Phdr);
using ProgramHeaders = std::span<const ProgramHeader>;

struct ElfImage {
  Address bias = 0;
  ProgramHeaders headers;

  static ElfImage of(const dl_phdr_info& module) {
    return {module.dlpi_addr, {module.dlpi_phdr, module.dlpi_phnum}};
  }

  AddressRange range_of(const ProgramHeader& header) const {
    return AddressRange::of(pointer_to(bias + header.p_vaddr), header.p_memsz);
  }
  // These two are empty if there is none.
  AddressRange segment_of_type(unsigned type) const;
  AddressRange readable_segment_at(Address address) const;

  // What is still writable after relocation.
  void for_each_writable(FunctionRef<void(AddressRange)> visit) const;

  // The exported function that holds `address`, or nothing. Slow: it reads every symbol.
  std::string_view function_at(Address address, AddressRange* code = nullptr) const;
  // What it exports under `name`, or zero. Unlike dlsym it takes no lock.
  Address find_export(std::string_view name) const;
};

}  // namespace stillpoint::os
