#include "os/module_lookup.hpp"

#include <io.h>

#include <algorithm>

#include "os/windows/module_list.hpp"
#include "os/windows/pe_image.hpp"

namespace stillpoint::os {
namespace {

// Stubs, such as those of the system's calls, are no longer than this.
constexpr std::size_t kStubBytes = 32;

// Where the function at `address` begins according to the image's table, or zero.
Address function_start(const PeImage& image, Address address) {
  struct Entry {
    DWORD begin;
    DWORD end;
    DWORD info;
  };
  const AddressRange bytes = image.directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
  const std::span entries(pointer_to<const Entry>(bytes.begin), bytes.size() / sizeof(Entry));
  const Address offset = address - image.range().begin;
  const auto entry = std::ranges::upper_bound(entries, offset, {}, &Entry::end);
  return entry != entries.end() && entry->begin <= offset ? image.range().begin + entry->begin : 0;
}

}  // namespace

bool LoadedModule::find(Address address) {
  LoadedModule found;
  for_each_module([&](const ListedModule& module) {
    if (!module.image.contains(address)) return;
    found.range_ = module.image;
    found.load_number_ = module.load_number;
    found.handle_ = module.is_executable ? "" : module.path;
  });
  // One whose loading failed may still be listed.
  if (found.range_.empty() || (!found.is_permanent() && !PeImage::is_at(found.bias())))
    return false;
  *this = found;
  return true;
}

Address LoadedModule::bias() const { return range_.begin; }

std::string_view LoadedModule::path() const { return static_cast<const char*>(handle_); }

std::span<const std::uint8_t> LoadedModule::build_id() const {
  return PeImage(bias()).codeview_id();
}

AddressRange LoadedModule::segment_at(Address address) const {
  return PeImage(bias()).section_at(address);
}

// The executable, ntdll, this library, which is pinned, and two that it imports from.
bool LoadedModule::is_permanent() const {
  return path().empty() || bias() == PeImage::ntdll().range().begin ||
         range_.contains(reinterpret_cast<Address>(&function_start)) ||
         range_.contains(reinterpret_cast<Address>(&CloseHandle)) ||
         range_.contains(reinterpret_cast<Address>(&_get_osfhandle));
}

// An export has no size, and what follows it is often a function that has no name.
std::string_view LoadedModule::symbol_at(Address address) const {
  const PeImage image(bias());
  const Address start = function_start(image, address);
  return image.last_export_in({start != 0 ? start : address - kStubBytes, address + 1});
}

std::string_view executable_path(std::span<char> buffer) {
  to_utf8(text_of(own_environment().process->ProcessParameters->ImagePathName), buffer);
  return buffer.data();
}

}  // namespace stillpoint::os
