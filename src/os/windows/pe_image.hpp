// Reads a PE image where the loader has mapped it, and never outside its readable sections.
#pragma once

#include <stillpoint/address.hpp>

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "os/windows/win32.hpp"

namespace stillpoint::os {

class PeImage {
 public:
  // Whether an image with sound headers is mapped there.
  static bool is_at(Address base);
  static PeImage ntdll();
  explicit PeImage(Address base) : base_(base) {}

  const IMAGE_NT_HEADERS& headers() const;
  std::span<const IMAGE_SECTION_HEADER> sections() const;
  AddressRange range() const;

  // These are empty if there is no such thing.
  AddressRange section_at(Address address) const;
  AddressRange directory(unsigned index) const;
  AddressRange eh_frame() const;
  // The GUID and age by which a debugger matches it with its symbols.
  std::span<const std::uint8_t> codeview_id() const;

  // Zero if it has none.
  Address find_export(std::string_view name) const;
  // The name of the last export that begins in `range`.
  std::string_view last_export_in(AddressRange range) const;

 private:
  AddressRange range_of(const IMAGE_SECTION_HEADER& section) const;
  // As many of the elements as lie in one section.
  template <typename T>
  std::span<const T> array_at(DWORD offset, std::size_t count) const;
  std::string_view name_at(DWORD offset) const;
  void for_each_export(auto visit) const;

  Address base_;
};

// A function of ntdll's that may be missing, found on first use and without the loader.
class NtdllExport {
 public:
  explicit constexpr NtdllExport(std::string_view name) : name_(name) {}

  // Zero if there is none.
  Address address();

 private:
  static constexpr Address kUnknown = 1;

  std::string_view name_;
  std::atomic<Address> address_{kUnknown};
};

}  // namespace stillpoint::os
