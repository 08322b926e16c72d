#include "heap/kinds.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <new>

#include "base/relaxed.hpp"

namespace stillpoint::gc {
namespace {

constexpr std::size_t kWordBytes = sizeof(Address);
constexpr std::size_t kAddressBits = std::numeric_limits<Address>::digits;

// The two low bits of a descriptor.
enum Tag : Descriptor { kLength = 0, kBitmap = 1, kProcedure = 2, kPerObject = 3 };
constexpr std::size_t kTagBits = 2;
constexpr Descriptor kTagMask = 3;
constexpr std::size_t kShortBitmapWords = kAddressBits - kTagBits;
constexpr Address kTopBit = Address{1} << (kAddressBits - 1);
constexpr Address kIndirectBias = 16;
constexpr Descriptor kEveryWord = ~kTagMask;

// A typed object names a long layout as the environment of this reserved procedure.
constexpr std::size_t kLongLayoutProcedure = 7;
constexpr std::size_t kShortestColumn = 8;
constexpr std::size_t kColumnStretchBytes = std::size_t{16} << 10;
constexpr std::size_t kMaxLongLayouts = 16384;
constexpr std::size_t kLongLayoutChunkBytes = std::size_t{64} << 10;

constexpr Tag tag_of(Descriptor descriptor) { return static_cast<Tag>(descriptor & kTagMask); }
constexpr std::size_t procedure_of(Descriptor descriptor) {
  return (descriptor >> kTagBits) % KindTable::kMaxProcedures;
}
constexpr Address environment_of(Descriptor descriptor) {
  return (descriptor >> kTagBits) / KindTable::kMaxProcedures;
}
constexpr Descriptor long_layout_descriptor(std::size_t index) {
  return (index * KindTable::kMaxProcedures + kLongLayoutProcedure) << kTagBits | kProcedure;
}

Address word_at(Address address) { return load_relaxed(*pointer_to<Address>(address)); }

bool has_bit(const Address* bitmap, std::size_t index) {
  return (bitmap[index / kAddressBits] >> (index % kAddressBits) & 1) != 0;
}

void visit_words(AddressRange object, std::size_t first, std::size_t count,
                 const LayoutVisitor& visitor) {
  const std::size_t words = object.size() / kWordBytes;
  if (first >= words || count == 0) return;
  const Address begin = object.begin + first * kWordBytes;
  visitor.words({begin, begin + std::min(count, words - first) * kWordBytes});
}

void visit_length_or_bitmap(AddressRange object, Descriptor descriptor,
                            const LayoutVisitor& visitor) {
  if (tag_of(descriptor) == kLength) {
    visit_words(object, 0, descriptor / kWordBytes, visitor);
    return;
  }
  // The top bit stands for the first word.
  std::size_t word = 0;
  for (Address bits = descriptor & ~kTagMask; bits != 0;) {
    const int skipped = std::countl_zero(bits);
    const int run = std::countl_one(bits << skipped);
    visit_words(object, word + skipped, run, visitor);
    word += skipped + run;
    bits = bits << skipped << run;
  }
}

// Follows a per-object descriptor to the real one. A cleared object has no pointers.
Descriptor resolve_per_object(AddressRange object, Descriptor descriptor) {
  const Address offset = descriptor & ~kTagMask;
  if ((descriptor & kTopBit) == 0) {
    return offset <= object.size() - kWordBytes ? word_at(object.begin + offset) : kEveryWord;
  }
  const Address type = word_at(object.begin);
  return type == 0 ? 0 : word_at(type - offset - kIndirectBias);
}

Layout layout_of(Descriptor descriptor, bool adds_size) {
  if (tag_of(descriptor) >= kProcedure) return Layout::kDynamic;
  if (descriptor != 0) return Layout::kFixed;
  return adds_size ? Layout::kAnyWord : Layout::kNoPointers;
}

}  // namespace

std::optional<KindId> KindTable::add(Descriptor descriptor, bool adds_size, bool cleared) {
  if (size_ == kMaxKinds) return std::nullopt;
  const Layout layout = layout_of(descriptor, adds_size);
  kinds_[size_] = {.descriptor = descriptor,
                   .adds_size = adds_size,
                   .cleared = cleared || layout != Layout::kNoPointers,
                   .layout = layout};
  size_.store(size_ + 1, std::memory_order_release);
  return static_cast<KindId>(size_ - 1);
}

Descriptor KindTable::describe(const Address* bitmap, std::size_t words) {
  while (words > 0 && !has_bit(bitmap, words - 1)) --words;
  std::size_t leading = 0;
  while (leading < words && has_bit(bitmap, leading)) ++leading;
  const Descriptor whole_length = words * kWordBytes;
  if (leading == words) return whole_length;
  if (words > kShortBitmapWords) return intern({0, 0, words}, bitmap).value_or(whole_length);
  Descriptor descriptor = kBitmap;
  for (std::size_t i = 0; i < words; ++i) {
    if (has_bit(bitmap, i)) descriptor |= kTopBit >> i;
  }
  return descriptor;
}

Descriptor KindTable::describe_array(Descriptor element, std::size_t element_bytes) {
  if (element == 0) return 0;
  const bool all_pointers = tag_of(element) == kLength && element >= element_bytes;
  if (all_pointers || element_bytes == 0 || element_bytes % kWordBytes != 0) return kEveryWord;
  return intern({element, element_bytes, 0}, nullptr).value_or(kEveryWord);
}

// The index is an open-addressed hash table, so equal layouts share one entry.
std::optional<Descriptor> KindTable::intern(const LongLayout& layout, const Address* bitmap) {
  if (long_layouts_ == nullptr) {
    auto* index = static_cast<const LongLayout**>(map_pages(kMaxLongLayouts * sizeof(void*)));
    if (index == nullptr) return std::nullopt;
    std::atomic_ref(long_layouts_).store(index, std::memory_order_release);
  }
  const std::size_t bitmap_words = (layout.words + kAddressBits - 1) / kAddressBits;
  std::uint64_t hash = layout.element * 31 + layout.stride + layout.words;
  for (std::size_t i = 0; i < bitmap_words; ++i) hash = (hash ^ hash >> 29) * 31 + bitmap[i];
  std::size_t slot = (hash * 0x9e3779b97f4a7c15 >> 40) % kMaxLongLayouts;
  for (; long_layouts_[slot] != nullptr; slot = (slot + 1) % kMaxLongLayouts) {
    const LongLayout& known = *long_layouts_[slot];
    if (known.element == layout.element && known.stride == layout.stride &&
        known.words == layout.words && std::equal(bitmap, bitmap + bitmap_words, known.bitmap())) {
      return long_layout_descriptor(slot);
    }
  }
  if (long_layout_count_ == kMaxLongLayouts / 4 * 3) return std::nullopt;

  const std::size_t bytes = sizeof layout + bitmap_words * kWordBytes;
  if (long_layout_room_.size() < bytes) {
    const std::size_t chunk_bytes = std::max(bytes, kLongLayoutChunkBytes);
    const void* chunk = map_pages(chunk_bytes);
    if (chunk == nullptr) return std::nullopt;
    long_layout_room_ = AddressRange::of(chunk, chunk_bytes);
  }
  auto* stored = new (pointer_to(long_layout_room_.begin)) LongLayout(layout);
  std::copy_n(bitmap, bitmap_words, reinterpret_cast<Address*>(stored + 1));
  long_layout_room_.begin += bytes;
  ++long_layout_count_;
  // Release: a marker that finds the entry sees its contents.
  std::atomic_ref(long_layouts_[slot]).store(stored, std::memory_order_release);
  return long_layout_descriptor(slot);
}

const KindTable::LongLayout* KindTable::find_long_layout(Descriptor descriptor) const {
  const LongLayout** index = std::atomic_ref(const_cast<const LongLayout**&>(long_layouts_))
                                 .load(std::memory_order_acquire);
  const Address slot = environment_of(descriptor);
  if (index == nullptr || slot >= kMaxLongLayouts || descriptor != long_layout_descriptor(slot)) {
    return nullptr;
  }
  return std::atomic_ref(index[slot]).load(std::memory_order_acquire);
}

// Never calls client code: a descriptor that is not one of ours means "every word".
void KindTable::visit_typed(AddressRange object, Descriptor descriptor,
                            const LayoutVisitor& visitor) const {
  if (tag_of(descriptor) < kProcedure) {
    visit_length_or_bitmap(object, descriptor, visitor);
    return;
  }
  const LongLayout* layout = find_long_layout(descriptor);
  if (layout == nullptr) {
    visitor.words(object);
  } else if (layout->stride == 0) {
    for (std::size_t i = 0; i < layout->words; ++i) {
      if (has_bit(layout->bitmap(), i)) visit_words(object, i, 1, visitor);
    }
  } else if (visitor.column && object.size() / kShortestColumn >= layout->stride) {
    // A stretch at a time, which stays in the cache for all its columns.
    const std::size_t rows = std::max(kShortestColumn, kColumnStretchBytes / layout->stride);
    while (const std::size_t count = std::min(rows, object.size() / layout->stride)) {
      const Address end = object.begin + count * layout->stride;
      const auto visit_columns = [&](AddressRange words) {
        for (Address at = words.begin; at < words.end; at += kWordBytes) {
          (*visitor.column)(at, layout->stride, end);
        }
      };
      visit_typed({object.begin, object.begin + layout->stride}, layout->element,
                  {visit_columns, visitor.procedure});
      object.begin = end;
    }
  } else {
    for (; object.size() >= layout->stride; object.begin += layout->stride) {
      visit_typed({object.begin, object.begin + layout->stride}, layout->element, visitor);
    }
  }
}

void KindTable::visit_pointers(AddressRange object, KindId kind,
                               const LayoutVisitor& visitor) const {
  if (kind == kTypedKind) {
    object.end -= kWordBytes;
    visit_typed(object, word_at(object.end), visitor);
    return;
  }
  Descriptor descriptor = kinds_[kind].descriptor + (kinds_[kind].adds_size ? object.size() : 0);
  if (tag_of(descriptor) == kPerObject) descriptor = resolve_per_object(object, descriptor);
  if (tag_of(descriptor) == kProcedure && procedure_of(descriptor) != kLongLayoutProcedure) {
    visitor.procedure(procedure_of(descriptor), environment_of(descriptor));
  } else {
    visit_typed(object, descriptor, visitor);
  }
}

}  // namespace stillpoint::gc
