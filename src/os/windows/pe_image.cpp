#include "os/windows/pe_image.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "os/windows/regions.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kLongestName = 4096;

}  // namespace

bool PeImage::is_at(Address base) {
  const Region first(base);
  if (first.type != MEM_IMAGE || first.allocation != base || !first.is_readable()) return false;
  const auto& dos = *pointer_to<const IMAGE_DOS_HEADER>(base);
  const auto* headers = pointer_to<const IMAGE_NT_HEADERS>(base + dos.e_lfanew);
  if (dos.e_magic != IMAGE_DOS_SIGNATURE || dos.e_lfanew < 0) return false;
  const auto reaches = [&](const void* end) { return first.range.contains(address_of(end) - 1); };
  return reaches(headers + 1) && headers->Signature == IMAGE_NT_SIGNATURE &&
         headers->OptionalHeader.Magic == IMAGE_NT_OPTIONAL_HDR_MAGIC &&
         reaches(IMAGE_FIRST_SECTION(headers) + headers->FileHeader.NumberOfSections);
}

PeImage PeImage::ntdll() {
  static constinit std::atomic<Address> base{0};
  if (base.load(std::memory_order_relaxed) == 0) {
    const Region loader_data(address_of(own_environment().process->Ldr));
    base.store(loader_data.allocation, std::memory_order_relaxed);
  }
  return PeImage(base.load(std::memory_order_relaxed));
}

const IMAGE_NT_HEADERS& PeImage::headers() const {
  return *pointer_to<const IMAGE_NT_HEADERS>(base_ +
                                             pointer_to<const IMAGE_DOS_HEADER>(base_)->e_lfanew);
}

AddressRange PeImage::range() const {
  return {base_, base_ + headers().OptionalHeader.SizeOfImage};
}

std::span<const IMAGE_SECTION_HEADER> PeImage::sections() const {
  return {IMAGE_FIRST_SECTION(&headers()), headers().FileHeader.NumberOfSections};
}

AddressRange PeImage::range_of(const IMAGE_SECTION_HEADER& section) const {
  if ((section.Characteristics & IMAGE_SCN_MEM_READ) == 0) return {};
  return AddressRange::of(pointer_to(base_ + section.VirtualAddress), section.Misc.VirtualSize)
      .intersection(range());
}

AddressRange PeImage::section_at(Address address) const {
  for (const IMAGE_SECTION_HEADER& section : sections()) {
    if (range_of(section).contains(address)) return range_of(section);
  }
  return {};
}

template <typename T>
std::span<const T> PeImage::array_at(DWORD offset, std::size_t count) const {
  const AddressRange rest{base_ + offset, section_at(base_ + offset).end};
  return {pointer_to<const T>(rest.begin), std::min(count, rest.size() / sizeof(T))};
}

AddressRange PeImage::directory(unsigned index) const {
  const IMAGE_OPTIONAL_HEADER& header = headers().OptionalHeader;
  if (index >= header.NumberOfRvaAndSizes) return {};
  const std::span bytes =
      array_at<char>(header.DataDirectory[index].VirtualAddress, header.DataDirectory[index].Size);
  return AddressRange::of(bytes.data(), bytes.size());
}

// Its name is too long for the header, which holds either the start of it or "/" and an index into
// a table that is not mapped. The other sections with long names are for debuggers, and
// discardable.
AddressRange PeImage::eh_frame() const {
  constexpr char kStartOfFirstRecord[] = {0, 0, 0, 0, 1, 'z'};  // After its length.
  for (const IMAGE_SECTION_HEADER& section : sections()) {
    const AddressRange bytes = range_of(section);
    if ((section.Name[0] == '/' ||
         std::memcmp(section.Name, ".eh_fram", sizeof section.Name) == 0) &&
        (section.Characteristics & IMAGE_SCN_MEM_DISCARDABLE) == 0 &&
        bytes.size() >= sizeof(DWORD) + sizeof kStartOfFirstRecord &&
        std::memcmp(pointer_to(bytes.begin + sizeof(DWORD)), kStartOfFirstRecord,
                    sizeof kStartOfFirstRecord) == 0) {
      return bytes;
    }
  }
  return {};
}

std::span<const std::uint8_t> PeImage::codeview_id() const {
  constexpr char kSignature[] = {'R', 'S', 'D', 'S'};
  constexpr std::size_t kBytes = sizeof kSignature + sizeof(GUID) + sizeof(DWORD);
  const AddressRange entries = directory(IMAGE_DIRECTORY_ENTRY_DEBUG);
  for (const auto& entry : std::span(pointer_to<const IMAGE_DEBUG_DIRECTORY>(entries.begin),
                                     entries.size() / sizeof(IMAGE_DEBUG_DIRECTORY))) {
    if (entry.Type != IMAGE_DEBUG_TYPE_CODEVIEW) continue;
    const std::span record = array_at<std::uint8_t>(entry.AddressOfRawData, kBytes);
    if (record.size() == kBytes && std::memcmp(record.data(), kSignature, sizeof kSignature) == 0) {
      return record.subspan(sizeof kSignature);
    }
  }
  return {};
}

std::string_view PeImage::name_at(DWORD offset) const {
  const std::span letters = array_at<char>(offset, kLongestName);
  return {letters.begin(), std::ranges::find(letters, '\0')};
}

// Gives each one's address, and the offset of its name.
void PeImage::for_each_export(auto visit) const {
  const AddressRange bytes = directory(IMAGE_DIRECTORY_ENTRY_EXPORT);
  if (bytes.size() < sizeof(IMAGE_EXPORT_DIRECTORY)) return;
  const auto& exports = *pointer_to<const IMAGE_EXPORT_DIRECTORY>(bytes.begin);
  const std::span functions =
      array_at<DWORD>(exports.AddressOfFunctions, exports.NumberOfFunctions);
  const std::span names = array_at<DWORD>(exports.AddressOfNames, exports.NumberOfNames);
  const std::span ordinals = array_at<WORD>(exports.AddressOfNameOrdinals, names.size());
  for (std::size_t i = 0; i < ordinals.size(); ++i) {
    if (ordinals[i] < functions.size()) visit(base_ + functions[ordinals[i]], names[i]);
  }
}

Address PeImage::find_export(std::string_view name) const {
  Address found = 0;
  for_each_export([&](Address function, DWORD its_name) {
    if (found == 0 && name_at(its_name) == name) found = function;
  });
  return found;
}

std::string_view PeImage::last_export_in(AddressRange range) const {
  std::string_view name;
  for_each_export([&](Address function, DWORD its_name) {
    if (!range.contains(function)) return;
    range.begin = function + 1;
    name = name_at(its_name);
  });
  return name;
}

Address NtdllExport::address() {
  if (address_.load(std::memory_order_relaxed) == kUnknown) {
    address_.store(PeImage::ntdll().find_export(name_), std::memory_order_relaxed);
  }
  return address_.load(std::memory_order_relaxed);
}

}  // namespace stillpoint::os
