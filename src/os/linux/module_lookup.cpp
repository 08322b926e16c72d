#include "os/module_lookup.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "os/linux/system_call.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint::os {
namespace {

using ProgramHeader = ElfW(Phdr);

const link_map& as_link_map(const void* handle) { return *static_cast<const link_map*>(handle); }

std::span<const ProgramHeader> as_headers(const void* first, std::size_t count) {
  return {static_cast<const ProgramHeader*>(first), count};
}

// A library's first page holds its ELF header. The executable's range may start at any of its
// segments, but the kernel says where its headers are.
std::span<const ProgramHeader> find_headers(const link_map& module, AddressRange range) {
  if (&module == _r_debug.r_map) {
    return as_headers(pointer_to(getauxval(AT_PHDR)), getauxval(AT_PHNUM));
  }
  const auto& file = *pointer_to<const ElfW(Ehdr)>(range.begin);
  if (range.size() < sizeof file || std::memcmp(file.e_ident, ELFMAG, SELFMAG) != 0) return {};
  const AddressRange headers = AddressRange::of(pointer_to(range.begin + file.e_phoff),
                                                file.e_phnum * sizeof(ProgramHeader));
  if (headers.empty() || !range.contains(headers)) return {};
  return as_headers(pointer_to(headers.begin), file.e_phnum);
}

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

std::string_view terminated(std::span<const char> bytes) {
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

template <typename T>
std::span<const T> as_array(AddressRange bytes) {
  return {pointer_to<const T>(bytes.begin), bytes.size() / sizeof(T)};
}

// No field says how many dynamic symbols there are. The last is the end of the last hash chain.
std::size_t count_by_gnu_hash(std::span<const std::uint32_t> words) {
  constexpr std::size_t kHeaderWords = 4;
  if (words.size() < kHeaderWords) return 0;
  const std::size_t bucket_count = words[0];
  const std::size_t first_hashed = words[1];
  const std::size_t buckets = kHeaderWords + words[2] * (sizeof(Address) / sizeof words[0]);
  if (bucket_count == 0 || buckets + bucket_count > words.size()) return 0;
  std::size_t last = std::ranges::max(words.subspan(buckets, bucket_count));
  if (last < first_hashed) return 0;
  const std::span chains = words.subspan(buckets + bucket_count);
  while (last - first_hashed < chains.size() && (chains[last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

}  // namespace

bool LoadedModule::find(Address address) {
  dl_find_object found;
  if (_dl_find_object(pointer_to(address), &found) != 0) return false;
  range_ = {address_of(found.dlfo_map_start), address_of(found.dlfo_map_end)};
  eh_frame_header_ = address_of(found.dlfo_eh_frame);
  handle_ = found.dlfo_link_map;
  const std::span headers = find_headers(*found.dlfo_link_map, range_);
  headers_ = headers.data();
  header_count_ = headers.size();
  return true;
}

Address LoadedModule::bias() const { return as_link_map(handle_).l_addr; }

std::string_view LoadedModule::path() const {
  // The loader keeps a library's name in the heap, which may be what went wrong.
  constexpr std::size_t kLongestPath = 4096;
  const char* name = as_link_map(handle_).l_name;
  return name == nullptr || !is_readable(AddressRange::of(name, 1))
             ? ""
             : terminated({name, kLongestPath});
}

AddressRange LoadedModule::segment_at(Address address) const {
  for (const ProgramHeader& header : as_headers(headers_, header_count_)) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_R) == 0) continue;
    const auto segment = AddressRange::of(pointer_to(bias() + header.p_vaddr), header.p_memsz);
    if (segment.contains(address)) return segment;
  }
  return {};
}

std::span<const std::uint8_t> LoadedModule::build_id() const {
  for (const ProgramHeader& header : as_headers(headers_, header_count_)) {
    if (header.p_type != PT_NOTE) continue;
    const auto notes = AddressRange::of(pointer_to(bias() + header.p_vaddr), header.p_memsz);
    const std::span id =
        find_build_id(notes.intersection(segment_at(notes.begin)), header.p_align == 8 ? 8 : 4);
    if (!id.empty()) return id;
  }
  return {};
}

// The loader lists modules in the order it loaded them, and only ever appends. Whatever stands
// before its own entry came with the program, so that part of the list needs no lock.
bool LoadedModule::is_permanent() const {
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (module == handle_) return true;
    if (module->l_addr == _r_debug.r_ldbase) break;
  }
  return false;
}

std::string_view LoadedModule::symbol_at(Address address) const {
  // From the table that a dynamic tag names to the end of its segment. The loader has added the
  // bias to the tags, unless they are read-only as the vDSO's are.
  const auto table = [&](long tag) -> AddressRange {
    const Address dynamic = address_of(as_link_map(handle_).l_ld);
    for (const auto& entry : as_array<ElfW(Dyn)>({dynamic, segment_at(dynamic).end})) {
      if (entry.d_tag == DT_NULL) break;
      if (entry.d_tag != tag) continue;
      const Address begin = entry.d_un.d_ptr + (segment_at(entry.d_un.d_ptr).empty() ? bias() : 0);
      return {begin, segment_at(begin).end};
    }
    return {};
  };
  const std::span symbols = as_array<ElfW(Sym)>(table(DT_SYMTAB));
  const std::span names = as_array<char>(table(DT_STRTAB));
  const std::span hash = as_array<Elf_Symndx>(table(DT_HASH));
  const std::size_t count =
      hash.size() >= 2 ? hash[1] : count_by_gnu_hash(as_array<std::uint32_t>(table(DT_GNU_HASH)));

  for (const auto& symbol : symbols.first(std::min(count, symbols.size()))) {
    if (address - bias() - symbol.st_value < symbol.st_size && symbol.st_shndx != SHN_UNDEF &&
        ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_name < names.size()) {
      return terminated(names.subspan(symbol.st_name));
    }
  }
  return {};
}

// By way of this thread, because /proc/self/exe is gone once the first thread has exited.
std::string_view executable_path(std::span<char> buffer) {
  const long size =
      system_call(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max<long>(size, 0))};
}

}  // namespace stillpoint::os
