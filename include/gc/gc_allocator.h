// Allocators for standard containers.
//
//   gc_allocator                  collected storage, not scanned if its type is pointer-free
//   gc_allocator_ignore_off_page  the same, through the ignore_off_page calls
//   traceable_allocator           a root until it is deallocated, for a container that itself
//                                 lives where the collector does not look
#ifndef GC_ALLOCATOR_H
#define GC_ALLOCATOR_H

#include <new>
#include <type_traits>
#include <utility>

#include "gc.h"

struct GC_true_type {};
struct GC_false_type {};

// Numbers hold no pointers. Say the same of your own type with GC_DECLARE_PTRFREE(type);
// `long long` stays scanned, as programs written for libgc may keep addresses in one.
template <class T>
struct GC_type_traits {
  typename std::conditional<std::is_arithmetic<T>::value && !std::is_same<T, long long>::value &&
                                !std::is_same<T, unsigned long long>::value,
                            GC_true_type, GC_false_type>::type GC_is_ptr_free;
};

#define GC_DECLARE_PTRFREE(...)        \
  template <>                          \
  struct GC_type_traits<__VA_ARGS__> { \
    GC_true_type GC_is_ptr_free;       \
  }

namespace gc_detail {

enum class Storage { collected, collected_by_start, traced };

inline void* allocate(size_t bytes, Storage storage, bool pointer_free) {
  if (storage == Storage::traced) return GC_MALLOC_UNCOLLECTABLE(bytes);
  if (storage == Storage::collected)
    return pointer_free ? GC_MALLOC_ATOMIC(bytes) : GC_MALLOC(bytes);
  return pointer_free ? GC_MALLOC_ATOMIC_IGNORE_OFF_PAGE(bytes) : GC_MALLOC_IGNORE_OFF_PAGE(bytes);
}

inline void out_of_memory() {
#if defined(GC_NEW_ABORTS_ON_OOM) || !(defined(__cpp_exceptions) || defined(_CPPUNWIND))
  GC_abort_on_oom();
#else
  throw std::bad_alloc();
#endif
}

// Everything that the three allocators share. T may be void.
template <template <class> class Allocator, class T, Storage storage>
struct AllocatorBase {
  using value_type = T;
  using size_type = size_t;
  using difference_type = ptrdiff_t;
  using pointer = T*;
  using const_pointer = const T*;
  using reference = typename std::add_lvalue_reference<T>::type;
  using const_reference = typename std::add_lvalue_reference<const T>::type;

  template <class U>
  struct rebind {
    using other = Allocator<U>;
  };

  T* allocate(size_t count, const void* /*hint*/ = nullptr) {
    using PointerFree = std::is_same<decltype(GC_type_traits<T>::GC_is_ptr_free), GC_true_type>;
    void* memory = count > max_size()
                       ? nullptr
                       : gc_detail::allocate(count * sizeof(T), storage, PointerFree::value);
    if (!memory) out_of_memory();
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t /*count*/) noexcept { GC_FREE(memory); }
  size_t max_size() const noexcept { return ~size_t(0) / sizeof(T); }

  template <class U>
  U* address(U& object) const noexcept {
    return &object;
  }
  template <class U, class... Arguments>
  void construct(U* place, Arguments&&... arguments) {
    ::new (const_cast<void*>(static_cast<const void*>(place)))
        U(std::forward<Arguments>(arguments)...);
  }
  template <class U>
  void destroy(U* object) {
    object->~U();
  }
};

}  // namespace gc_detail

#define GC_DEFINE_ALLOCATOR_(name, storage)                                              \
  template <class T>                                                                     \
  class name : public gc_detail::AllocatorBase<::name, T, gc_detail::Storage::storage> { \
   public:                                                                               \
    name() noexcept {}                                                                   \
    template <class U>                                                                   \
    name(const name<U>&) noexcept {}                                                     \
  };                                                                                     \
  template <class T, class U>                                                            \
  bool operator==(const name<T>&, const name<U>&) noexcept {                             \
    return true;                                                                         \
  }                                                                                      \
  template <class T, class U>                                                            \
  bool operator!=(const name<T>&, const name<U>&) noexcept {                             \
    return false;                                                                        \
  }

GC_DEFINE_ALLOCATOR_(gc_allocator, collected)
GC_DEFINE_ALLOCATOR_(gc_allocator_ignore_off_page, collected_by_start)
GC_DEFINE_ALLOCATOR_(traceable_allocator, traced)

#undef GC_DEFINE_ALLOCATOR_

#endif
