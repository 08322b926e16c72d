#include "os/module_lookup.hpp"

#include <link.h>

#include <algorithm>
#include <cstring>

#include "os/linux/libc.hpp"
#include "os/linux/system_call.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint::os {
namespace {

const link_map& as_link_map(const void* handle) { return *static_cast<const link_map*>(handle); }

std::span<const std::uint8_t> find_build_id(AddressRange notes, std::size_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto& note = *pointer_to<const ElfW(Nhdr)>(notes.begin);
    const Address name = notes.begin + sizeof note;
    const Address value = align_up(name + note.n_namesz, alignment);
    const Address end = value + note.n_descsz;
    if (value < name || end < value || end > notes.end) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(pointer_to(name), ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return {pointer_to<const std::uint8_t>(value), note.n_descsz};
    }
    notes.begin = align_up(end, alignment);
  }
  return {};
}

}  // namespace

bool LoadedModule::find(Address address) {
  const std::optional found = libc::find_module(address);
  if (!found) return false;
  range_ = found->range;
  handle_ = found->entry;
  headers_ = found->headers.data();
  header_count_ = found->headers.size();
  eh_frame_header_ = image().segment_of_type(PT_GNU_EH_FRAME).begin;
  return true;
}

ElfImage LoadedModule::image() const {
  return {bias(), {static_cast<const ProgramHeader*>(headers_), header_count_}};
}

Address LoadedModule::bias() const { return as_link_map(handle_).l_addr; }

std::string_view LoadedModule::path() const {
  // The loader keeps a library's name in the heap, which may be what went wrong.
  constexpr std::size_t kLongestPath = 4096;
  const char* name = as_link_map(handle_).l_name;
  const bool is_executable = libc::is_executable(as_link_map(handle_));
  if (is_executable || name == nullptr || !is_readable(AddressRange::of(name, 1))) return "";
  return {name, std::find(name, name + kLongestPath, '\0')};
}

AddressRange LoadedModule::segment_at(Address address) const {
  return image().readable_segment_at(address);
}

std::span<const std::uint8_t> LoadedModule::build_id() const {
  for (const ProgramHeader& header : image().headers) {
    if (header.p_type != PT_NOTE) continue;
    const AddressRange notes = image().range_of(header);
    const std::span id =
        find_build_id(notes.intersection(segment_at(notes.begin)), header.p_align == 8 ? 8 : 4);
    if (!id.empty()) return id;
  }
  return {};
}

bool LoadedModule::is_permanent() const { return libc::is_permanent(as_link_map(handle_)); }

std::string_view LoadedModule::symbol_at(Address address) const {
  return image().function_at(address);
}

// By way of this thread, because /proc/self/exe is gone once the first thread has exited.
std::string_view executable_path(std::span<char> buffer) {
  const long size =
      system_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max<long>(size, 0))};
}

}  // namespace stillpoint::os
