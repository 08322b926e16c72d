// libgc's entry points for allocating, resizing and freeing.
#include <gc/gc_inline.h>
#include <gc/gc_typed.h>
#include <stillpoint/gc.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/stack_hygiene.hpp"
#include "inspect/inspector.hpp"
#include "libgc/runtime.hpp"

namespace stillpoint::libgc {
namespace {

using namespace gc;

ThreadCache* own_cache() {
  if (ThreadCache* cache = ThreadCache::current()) [[likely]] {
    return cache;
  }
  ensure_initialized();
  return collector.cache_for_current();
}

// Calls the collector, by way of the sampler if there is one.
SP_ALWAYS_INLINE inline auto with_allocator(auto call) {
  if (inspect::sampler != nullptr) [[unlikely]] {
    return call(*inspect::sampler);
  }
  return call(collector);
}

void* allocate_slot(ThreadCache& cache, std::size_t bytes, KindId kind) {
  return with_allocator([&](auto& allocator) { return allocator.allocate(cache, bytes, kind); });
}

bool is_uncollectable(KindId kind) {
  return kind == kUncollectableKind || kind == kAtomicUncollectableKind;
}

// No pointer past the end need keep an uncollectable object alive.
std::size_t slot_bytes_for(const ThreadCache& cache, std::size_t bytes, KindId kind) {
  return is_uncollectable(kind) && bytes <= kMaxSmallBytes ? align_up(bytes, kGranuleBytes)
                                                           : cache.padded(bytes);
}

SP_ALWAYS_INLINE inline void* allocate_collectable(std::size_t bytes, KindId kind) {
  void* object = stillpoint_gc_try_tiny(bytes, kind);
  return object != nullptr ? object : allocate(bytes, kind);
}

void* allocate_any(std::size_t bytes, KindId kind) {
  return is_uncollectable(kind) ? allocate(bytes, kind) : allocate_collectable(bytes, kind);
}

// The descriptor takes the last word, which also serves as the byte past the end.
void* allocate_typed(std::size_t bytes, Descriptor layout) {
  ThreadCache* cache = own_cache();
  if (cache == nullptr || bytes > PTRDIFF_MAX) return out_of_memory(bytes);
  std::size_t slot_bytes = align_up(bytes + sizeof layout, kGranuleBytes);
  void* object = nullptr;
  if (slot_bytes <= kMaxSmallBytes) {
    object = cache->take(kTypedKind, class_for(slot_bytes));
    slot_bytes = kSizeClasses[class_for(slot_bytes)].bytes;
  }
  if (object == nullptr) object = allocate_slot(*cache, slot_bytes, kTypedKind);
  if (object == nullptr) return out_of_memory(bytes);
  *pointer_to<Descriptor>(address_of(object) + slot_bytes - sizeof layout) = layout;
  return object;
}

// Spans begin on a block, so the slots of a size that is a multiple of the alignment all have it.
void* try_allocate_aligned(std::size_t alignment, std::size_t bytes) {
  ThreadCache* cache = own_cache();
  if (cache == nullptr || !std::has_single_bit(alignment)) return nullptr;
  std::size_t slot_bytes = cache->padded(bytes);
  if (slot_bytes <= kMaxSmallBytes) {
    const auto* fit =
        std::find_if(kSizeClasses.begin() + class_for(slot_bytes), kSizeClasses.end(),
                     [&](const SizeClass& size) { return size.bytes % alignment == 0; });
    const bool fits = fit != kSizeClasses.end() && alignment <= kBlockBytes;
    slot_bytes = fits ? fit->bytes : kMaxSmallBytes + kGranuleBytes;
  }
  if (alignment <= kBlockBytes) return allocate_slot(*cache, slot_bytes, kNormalKind);
  // Beyond that, only a pointer into the middle of an object can be aligned.
  if (GC_get_all_interior_pointers() == 0 || alignment > PTRDIFF_MAX / 2) return nullptr;
  void* object = allocate_slot(*cache, slot_bytes + alignment, kNormalKind);
  return pointer_to(align_up(address_of(object), alignment));
}

SP_NOINLINE void free_slowly(void* address) {
  const std::optional<Object> object = collector.heap().space().find_object(address_of(address));
  if (!object) return;
  if (ThreadCache* cache = own_cache()) {
    with_allocator([&](auto& allocator) { allocator.free(*cache, *object); });
  }
}

bool resize_in_place(const Object& object, std::size_t bytes, std::size_t slot_bytes) {
  const Kind& kind = collector.heap().kinds()[object.kind];
  if (slot_bytes > object.bytes) {
    // A pointer-free object may as well have the rest of its last block.
    const std::size_t wanted = kind.cleared ? slot_bytes : align_up(slot_bytes, kBlockBytes);
    return object.bytes > kMaxSmallBytes &&
           with_allocator([&](auto& allocator) { return allocator.extend(object, wanted); });
  }
  if (slot_bytes < object.bytes / 2) return false;
  if (kind.cleared) std::memset(pointer_to(object.start + bytes), 0, object.bytes - bytes);
  return true;
}

// Its frame replaces its caller's, and saving every register fills the few words that clearing the
// stack cannot reach.
SP_NOINLINE void* allocate_or_fail(std::size_t bytes, KindId kind) {
  SP_SAVE_REGISTERS();
  void* object = try_allocate(bytes, kind);
  return object != nullptr ? object : out_of_memory(bytes);
}

char* copy_text(const char* text, std::size_t length) {
  auto* copy = static_cast<char*>(GC_malloc_atomic(length + 1));
  if (copy == nullptr) return nullptr;
  std::memcpy(copy, text, length);
  copy[length] = '\0';
  return copy;
}

}  // namespace

void* try_allocate(std::size_t bytes, KindId kind) {
  ThreadCache* cache = own_cache();
  if (cache == nullptr) return nullptr;
  return allocate_slot(*cache, slot_bytes_for(*cache, bytes, kind), kind);
}

SP_NOINLINE void* allocate(std::size_t bytes, KindId kind) {
  ThreadCache* cache = ThreadCache::current();
  if (cache != nullptr && bytes < kMaxSmallBytes) {
    if (void* object = cache->take(kind, class_for(slot_bytes_for(*cache, bytes, kind)))) {
      return object;
    }
  }
  clear_stack_below<kSlowPathStackBytes>();
  return allocate_or_fail(bytes, kind);
}

void* out_of_memory(std::size_t bytes) {
  warn("GC Warning: Out of memory for a request of %zu bytes\n", bytes);
  errno = ENOMEM;
  return GC_get_oom_fn()(bytes);
}

}  // namespace stillpoint::libgc

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

void* GC_malloc(std::size_t bytes) { return allocate_collectable(bytes, kNormalKind); }
void* GC_malloc_atomic(std::size_t bytes) { return allocate_collectable(bytes, kAtomicKind); }
void* GC_malloc_uncollectable(std::size_t bytes) { return allocate(bytes, kUncollectableKind); }
void* GC_malloc_atomic_uncollectable(std::size_t bytes) {
  return allocate(bytes, kAtomicUncollectableKind);
}

// Honouring pointers anywhere into an object is always allowed, and here it costs nothing.
void* GC_malloc_ignore_off_page(std::size_t bytes) {
  return allocate_collectable(bytes, kNormalKind);
}
void* GC_malloc_atomic_ignore_off_page(std::size_t bytes) {
  return allocate_collectable(bytes, kAtomicKind);
}
void* GC_malloc_stubborn(std::size_t bytes) { return GC_malloc(bytes); }

void* GC_generic_malloc(std::size_t bytes, int kind) {
  return allocate_any(bytes, checked_kind(kind));
}
void* GC_malloc_kind(std::size_t bytes, int kind) { return GC_generic_malloc(bytes, kind); }
void* GC_malloc_kind_global(std::size_t bytes, int kind) { return GC_generic_malloc(bytes, kind); }
void* GC_generic_malloc_ignore_off_page(std::size_t bytes, int kind) {
  return GC_generic_malloc(bytes, kind);
}
void* GC_generic_malloc_uncollectable(std::size_t bytes, int kind) {
  return GC_generic_malloc(bytes, kind);
}
void* GC_generic_or_special_malloc(std::size_t bytes, int kind) {
  return GC_generic_malloc(bytes, kind);
}

// The caller has added any extra byte itself.
void GC_generic_malloc_many(std::size_t bytes, int kind, void** list) {
  ThreadCache* cache = own_cache();
  if (cache != nullptr && bytes <= kMaxSmallBytes) {
    const auto fill = [&](auto& allocator) {
      return allocator.allocate_list(*cache, bytes, checked_kind(kind), list);
    };
    if (with_allocator(fill)) return;
    *list = out_of_memory(bytes);
  } else {
    *list = GC_generic_malloc(bytes, kind);
  }
  if (*list != nullptr) GC_NEXT(*list) = nullptr;
}

void* GC_malloc_many(std::size_t bytes) {
  const ThreadCache* cache = own_cache();
  void* list = nullptr;
  GC_generic_malloc_many(cache != nullptr ? cache->padded(bytes) : bytes, kNormalKind, &list);
  return list;
}

GC_descr GC_make_descriptor(const GC_word* bitmap, std::size_t bits) {
  const StartedLock lock;
  return collector.heap().kinds().describe(reinterpret_cast<const Address*>(bitmap), bits);
}

void* GC_malloc_explicitly_typed(std::size_t bytes, GC_descr layout) {
  return allocate_typed(bytes, layout);
}
void* GC_malloc_explicitly_typed_ignore_off_page(std::size_t bytes, GC_descr layout) {
  return allocate_typed(bytes, layout);
}

void* GC_calloc_explicitly_typed(std::size_t count, std::size_t element_bytes, GC_descr layout) {
  const std::size_t bytes = count * element_bytes;
  if (element_bytes != 0 && bytes / element_bytes != count) return out_of_memory(SIZE_MAX);
  if (count > 1) {
    const StartedLock lock;
    layout = collector.heap().kinds().describe_array(layout, element_bytes);
  }
  return allocate_typed(bytes, layout);
}

void* GC_memalign(std::size_t alignment, std::size_t bytes) {
  void* object = try_allocate_aligned(std::max(alignment, kGranuleBytes), bytes);
  return object != nullptr ? object : out_of_memory(bytes);
}

int GC_posix_memalign(void** result, std::size_t alignment, std::size_t bytes) {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* object = GC_memalign(alignment, bytes);
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

char* GC_strdup(const char* text) {
  return text != nullptr ? copy_text(text, std::strlen(text)) : nullptr;
}
char* GC_strndup(const char* text, std::size_t limit) {
  return copy_text(text, strnlen(text, limit));
}

void GC_free(void* object) {
  const BlockDescriptor block = collector.heap().space().descriptor_at(address_of(object));
  const std::size_t bytes = block.granules * kGranuleBytes;
  ThreadCache* cache = ThreadCache::current();
  if (cache == nullptr) return free_slowly(object);
  const auto own_cursor = [&] {
    Cursor* cursor = &cache->cursor(block.kind, block.granules);
    SP_OPAQUE(cursor);  // Or the address is computed again for each field.
    return cursor;
  };
  Cursor* cursor = nullptr;
  if (bytes - 1 < cache->quick_free_bytes()) [[likely]] {
    cursor = own_cursor();
  } else {
    // Sampling makes that limit zero, so as to see each object first.
    if (bytes - 1 >= kMaxTinyBytes) return free_slowly(object);
    cursor = own_cursor();
    if (!inspect::sampler->admits_freed(*cache, *cursor, address_of(object))) [[unlikely]] {
      return free_slowly(object);
    }
  }
  if (bytes > kMaxTinyBytes) SP_UNREACHABLE();  // So clearing needs no call, nor this a frame.
  const bool cleared = collector.heap().kinds()[block.kind].cleared;
  if (!cache->try_put(*cursor, address_of(object), bytes, cleared)) free_slowly(object);
}

void* GC_realloc(void* old, std::size_t bytes) {
  if (old == nullptr) return GC_malloc(bytes);
  if (bytes == 0) {
    GC_free(old);
    return nullptr;
  }
  const std::optional<Object> object = collector.heap().space().find_slot(address_of(old));
  if (!object) abort_with("GC_realloc was given an address that is not in the collected heap");
  const ThreadCache* cache = own_cache();
  if (cache == nullptr) return out_of_memory(bytes);
  // A typed object's layout does not say what the added part holds.
  const KindId kind = object->kind == kTypedKind ? kNormalKind : object->kind;
  if (kind == object->kind && object->start == address_of(old) &&
      resize_in_place(*object, bytes, slot_bytes_for(*cache, bytes, kind))) {
    return old;
  }
  const std::size_t kept = std::min(bytes, object->range().end - address_of(old));
  void* moved = nullptr;
  if (bytes <= kMaxSmallBytes) {
    moved = allocate_any(bytes, kind);
  } else {
    moved = with_allocator([&](auto& allocator) {
      return allocator.allocate_large(cache->padded(bytes), kind, kept);
    });
    if (moved == nullptr) moved = out_of_memory(bytes);
  }
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, old, kept);
  GC_free(pointer_to(object->start));
  return moved;
}

stillpoint_gc_cursor* stillpoint_gc_get_cursor(unsigned layout_version, std::size_t bytes,
                                               int pointer_free, std::size_t* slot_bytes) {
  ThreadCache* cache = own_cache();
  if (layout_version != STILLPOINT_GC_LAYOUT_VERSION || cache == nullptr ||
      cache->padded(bytes) > kMaxTinyBytes) {
    return nullptr;
  }
  const std::size_t size_class = class_for(cache->padded(bytes));
  *slot_bytes = kSizeClasses[size_class].bytes;
  return &cache->cursor(pointer_free != 0 ? kAtomicKind : kNormalKind, size_class);
}

void* GC_base(void* address) {
  return pointer_to(collector.heap().space().find_start(address_of(address)));
}

int GC_is_heap_ptr(const void* address) {
  return collector.heap().space().descriptor_at(address_of(address)).in_use();
}

int GC_get_kind_and_size(const void* address, std::size_t* size) {
  const Object object = collector.heap().space().find_slot(address_of(address)).value_or(Object{});
  if (size != nullptr) *size = object.bytes;
  return object.kind;
}

std::size_t GC_size(const void* object) {
  const Space& space = collector.heap().space();
  const BlockDescriptor block = space.descriptor_at(address_of(object));
  if (block.is_small()) [[likely]] {
    return block.granules * kGranuleBytes;
  }
  return block.in_use() ? space.slot_in(block, address_of(object)).bytes : 0;
}
