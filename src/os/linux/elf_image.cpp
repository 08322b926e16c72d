#include "os/linux/elf_image.hpp"

#include <algorithm>
#include <cstdint>

namespace stillpoint::os {
namespace {

using Symbol = ElfW(Sym);

template <typename T>
std::span<const T> as_array(AddressRange bytes) {
  return {pointer_to<const T>(bytes.begin), bytes.size() / sizeof(T)};
}

// From the table that a dynamic tag names to the end of its segment. glibc has added the bias to
// the tags, unless they are read-only as the vDSO's are. musl has not.
template <typename T>
std::span<const T> dynamic_table(const ElfImage& image, long tag) {
  for (const auto& entry : as_array<ElfW(Dyn)>(image.segment_of_type(PT_DYNAMIC))) {
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag != tag) continue;
    Address begin = entry.d_un.d_ptr;
    if (image.readable_segment_at(begin).empty()) begin += image.bias;
    return as_array<T>({begin, image.readable_segment_at(begin).end});
  }
  return {};
}

// The symbols of a bucket are neighbours. The last has the low bit of its chain word set.
class GnuHash {
 public:
  explicit GnuHash(const ElfImage& image) {
    constexpr std::size_t kHeaderWords = 4;
    const std::span words = dynamic_table<std::uint32_t>(image, DT_GNU_HASH);
    if (words.size() < kHeaderWords) return;
    const std::uint64_t filter_end =
        kHeaderWords + std::uint64_t{words[2]} * (sizeof(Address) / sizeof words[0]);
    if (filter_end + words[0] > words.size()) return;
    first_hashed_ = words[1];
    buckets_ = words.subspan(filter_end, words[0]);
    chains_ = words.subspan(filter_end + words[0]);
  }

  bool exists() const { return !buckets_.empty(); }

  std::size_t bucket_begin(std::string_view name) const {
    std::uint32_t hash = 5381;
    for (const unsigned char letter : name) hash = hash * 33 + letter;
    return buckets_[hash % buckets_.size()];
  }
  std::size_t bucket_end(std::size_t index) const {
    if (index < first_hashed_) return index;
    while (index - first_hashed_ < chains_.size() && (chains_[index - first_hashed_] & 1) == 0) {
      ++index;
    }
    return index + 1;
  }
  // No field says how many symbols there are.
  std::size_t symbol_count() const { return exists() ? bucket_end(std::ranges::max(buckets_)) : 0; }

 private:
  std::size_t first_hashed_ = 0;
  std::span<const std::uint32_t> buckets_;
  std::span<const std::uint32_t> chains_;
};

class SymbolTable {
 public:
  explicit SymbolTable(const ElfImage& image)
      : symbols_(dynamic_table<Symbol>(image, DT_SYMTAB)),
        names_(dynamic_table<char>(image, DT_STRTAB)),
        plain_hash_(dynamic_table<Elf_Symndx>(image, DT_HASH)),
        gnu_hash_(image) {}

  std::span<const Symbol> all() const {
    return between(0, plain_hash_.size() >= 2 ? plain_hash_[1] : gnu_hash_.symbol_count());
  }
  std::span<const Symbol> candidates(std::string_view name) const {
    if (!gnu_hash_.exists()) return all();
    const std::size_t begin = gnu_hash_.bucket_begin(name);
    return between(begin, gnu_hash_.bucket_end(begin));
  }
  std::string_view name_of(const Symbol& symbol) const {
    const std::span rest = names_.subspan(std::min<std::size_t>(symbol.st_name, names_.size()));
    return {rest.begin(), std::ranges::find(rest, '\0')};
  }

 private:
  std::span<const Symbol> between(std::size_t begin, std::size_t end) const {
    const std::span first = symbols_.first(std::min(end, symbols_.size()));
    return first.subspan(std::min(begin, first.size()));
  }

  std::span<const Symbol> symbols_;
  std::span<const char> names_;
  std::span<const Elf_Symndx> plain_hash_;
  GnuHash gnu_hash_;
};

}  // namespace

AddressRange ElfImage::segment_of_type(unsigned type) const {
  const auto header = std::ranges::find(headers, type, &ProgramHeader::p_type);
  return header != headers.end() ? range_of(*header) : AddressRange{};
}

AddressRange ElfImage::readable_segment_at(Address address) const {
  for (const ProgramHeader& header : headers) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_R) == 0) continue;
    if (range_of(header).contains(address)) return range_of(header);
  }
  return {};
}

void ElfImage::for_each_writable(FunctionRef<void(AddressRange)> visit) const {
  const AddressRange relro = segment_of_type(PT_GNU_RELRO);
  for (const ProgramHeader& header : headers) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_W) == 0) continue;
    for (const AddressRange side : {AddressRange{0, relro.begin}, {relro.end, ~Address{0}}}) {
      const AddressRange part = range_of(header).intersection(side);
      if (!part.empty()) visit(part);
    }
  }
}

std::string_view ElfImage::function_at(Address address, AddressRange* code) const {
  const SymbolTable table(*this);
  for (const Symbol& symbol : table.all()) {
    const auto range = AddressRange::of(pointer_to(bias + symbol.st_value), symbol.st_size);
    if (range.contains(address) && symbol.st_shndx != SHN_UNDEF &&
        ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
      if (code != nullptr) *code = range;
      return table.name_of(symbol);
    }
  }
  return {};
}

Address ElfImage::find_export(std::string_view name) const {
  const SymbolTable table(*this);
  for (const Symbol& symbol : table.candidates(name)) {
    if (symbol.st_shndx != SHN_UNDEF && table.name_of(symbol) == name)
      return bias + symbol.st_value;
  }
  return 0;
}

}  // namespace stillpoint::os
