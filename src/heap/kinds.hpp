// Kinds: what every object of a span has in common, above all where its pointers are.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace stillpoint::gc {

using KindId = std::uint8_t;

// Clients compile the first four numbers in.
inline constexpr KindId kAtomicKind = 0;
inline constexpr KindId kNormalKind = 1;
inline constexpr KindId kUncollectableKind = 2;
inline constexpr KindId kAtomicUncollectableKind = 3;
inline constexpr KindId kTypedKind = 4;  // The last word of each object is its descriptor.
inline constexpr std::size_t kBuiltInKinds = 5;
inline constexpr std::size_t kMaxKinds = 32;

// A word that says where an object's pointers are, in libgc's encoding.
using Descriptor = Address;

enum class Layout : std::uint8_t {
  kNoPointers,
  kAnyWord,
  kFixed,  // A length or a bitmap, from the kind or from a typed object.
  // A mark procedure, or a descriptor found through the object. Either may depend on memory
  // outside the heap, so these are scanned in every collection, and only in a stopped world.
  kDynamic,
};

struct Kind {
  Descriptor descriptor = 0;
  bool adds_size = false;  // The object's size is added to the descriptor.
  bool cleared = false;
  bool collectable = true;
  Layout layout = Layout::kNoPointers;

  constexpr bool has_pointers() const { return layout != Layout::kNoPointers; }
};

struct LayoutVisitor {
  FunctionRef<void(AddressRange)> words;
  FunctionRef<void(std::size_t procedure, Address environment)> procedure;
  // A quicker way to hear of arrays: the word at `first`, and at every `stride` bytes up to `end`.
  std::optional<FunctionRef<void(Address first, std::size_t stride, Address end)>> column{};
};

// Changed under the heap lock; read by markers at any time.
class KindTable {
 public:
  static constexpr std::size_t kMaxProcedures = 64;

  const Kind& operator[](std::size_t kind) const { return kinds_[kind]; }
  // Acquire: the entries below it are whole.
  std::size_t size() const { return size_.load(std::memory_order_acquire); }

  // Nothing if the table is full.
  std::optional<KindId> add(Descriptor descriptor, bool adds_size, bool cleared);

  // Descriptors for typed objects. Bit i of `bitmap` says that word i may be a pointer. Without
  // the memory for an exact answer, they give a conservative one.
  Descriptor describe(const Address* bitmap, std::size_t words);
  Descriptor describe_array(Descriptor element, std::size_t element_bytes);

  // Reports where the pointers of `object` are. Its contents may be junk.
  void visit_pointers(AddressRange object, KindId kind, const LayoutVisitor& visitor) const;

 private:
  // A layout too long for one word: a bitmap, or an element that repeats every `stride` bytes.
  struct LongLayout {
    Descriptor element;
    std::size_t stride;
    std::size_t words;
    const Address* bitmap() const { return reinterpret_cast<const Address*>(this + 1); }
  };

  std::optional<Descriptor> intern(const LongLayout& layout, const Address* bitmap);
  const LongLayout* find_long_layout(Descriptor descriptor) const;
  void visit_typed(AddressRange object, Descriptor descriptor, const LayoutVisitor& visitor) const;

  std::array<Kind, kMaxKinds> kinds_ = {{
      {},
      {.adds_size = true, .cleared = true, .layout = Layout::kAnyWord},
      {.adds_size = true, .cleared = true, .collectable = false, .layout = Layout::kAnyWord},
      {.collectable = false},
      {.cleared = true, .layout = Layout::kFixed},
  }};
  std::atomic<std::size_t> size_ = kBuiltInKinds;

  // Long layouts never move, since a marker may be reading them.
  const LongLayout** long_layouts_ = nullptr;
  std::size_t long_layout_count_ = 0;
  AddressRange long_layout_room_;
};

}  // namespace stillpoint::gc
