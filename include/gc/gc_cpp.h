// Collected C++ objects.
//
//   struct Node : gc {};          new Node is collected; its destructor runs only on delete
//   struct File : gc_cleanup {};  new File is collected, and its destructor runs first
//   new (UseGC) int[8]            any type, collected
//   new (PointerFreeGC) char[80]  collected and not scanned
//   new (NoGC) Node               scanned, and alive until delete
//
// Link libgccpp to make the global operator new mean NoGC, or libgctba to leave it alone. With
// GC_INCLUDE_NEW or GC_NEW_ABORTS_ON_OOM neither is needed. GC_NAMESPACE moves the names into
// `boehmgc`, and GC_NAME_CONFLICT drops `GC`, the short form of UseGC.
#ifndef GC_CPP_H
#define GC_CPP_H

#include "gc.h"

#if defined(GC_NEW_ABORTS_ON_OOM)
#define GC_NEW_FAILED_() GC_abort_on_oom()
#elif defined(GC_INCLUDE_NEW)
#include <new>
#define GC_NEW_FAILED_() throw std::bad_alloc()
#else
GC_API void GC_throw_bad_alloc();
#define GC_NEW_FAILED_() GC_throw_bad_alloc()
#endif

#ifdef GC_NAMESPACE
#define GC_NS_QUALIFY(name) boehmgc::name
namespace boehmgc {
#else
#define GC_NS_QUALIFY(name) name
#endif

enum GCPlacement {
  UseGC,
  NoGC,
  PointerFreeGC,
#ifdef GC_ATOMIC_UNCOLLECTABLE
  PointerFreeNoGC,
#endif
#ifndef GC_NAME_CONFLICT
  GC = UseGC,
#endif
};

extern "C" {
typedef void (*GCCleanUpFunc)(void* object, void* data);
}

class gc {
 public:
  static void* operator new(size_t bytes, GCPlacement placement) {
    void* memory = placement == UseGC           ? GC_MALLOC(bytes)
                   : placement == PointerFreeGC ? GC_MALLOC_ATOMIC(bytes)
                   : placement == NoGC          ? GC_MALLOC_UNCOLLECTABLE(bytes)
                                                : GC_MALLOC_ATOMIC_UNCOLLECTABLE(bytes);
    if (!memory) GC_NEW_FAILED_();
    return memory;
  }
  static void* operator new(size_t bytes) { return operator new(bytes, UseGC); }
  static void* operator new(size_t, void* place) noexcept { return place; }
  static void operator delete(void* memory) noexcept { GC_FREE(memory); }
  static void operator delete(void* memory, GCPlacement) noexcept { GC_FREE(memory); }
  static void operator delete(void*, void*) noexcept {}

  static void* operator new[](size_t bytes, GCPlacement placement) {
    return operator new(bytes, placement);
  }
  static void* operator new[](size_t bytes) { return operator new(bytes); }
  static void* operator new[](size_t, void* place) noexcept { return place; }
  static void operator delete[](void* memory) noexcept { GC_FREE(memory); }
  static void operator delete[](void* memory, GCPlacement) noexcept { GC_FREE(memory); }
  static void operator delete[](void*, void*) noexcept {}
};

// Objects are destroyed before those that they point to, so a cycle of them never is. One
// allocation has one finalizer: in an array, or among members, only the first is destroyed.
class gc_cleanup : virtual public gc {
 public:
  gc_cleanup() {
    char* const self = reinterpret_cast<char*>(this);
    char* const base = static_cast<char*>(GC_base(self));
    if (!base) return;
    GC_finalization_proc earlier = nullptr;
    void* earlier_data = nullptr;
    // The data is an offset, because a pointer would keep the object alive.
    GC_register_finalizer_ignore_self(base, destroy_at, reinterpret_cast<void*>(self - base),
                                      &earlier, &earlier_data);
    if (earlier) GC_register_finalizer_ignore_self(base, earlier, earlier_data, nullptr, nullptr);
  }

  virtual ~gc_cleanup() {
    if (void* base = GC_base(this)) {
      GC_register_finalizer_ignore_self(base, nullptr, nullptr, nullptr, nullptr);
    }
  }

 private:
  static void destroy_at(void* base, void* offset) {
    void* self = static_cast<char*>(base) + reinterpret_cast<ptrdiff_t>(offset);
    static_cast<gc_cleanup*>(self)->~gc_cleanup();
  }
};

#ifdef GC_NAMESPACE
}  // namespace boehmgc
#endif

// With UseGC, `clean_up` becomes the object's finalizer. Never delete such an object.
inline void* operator new(size_t bytes, GC_NS_QUALIFY(GCPlacement) placement,
                          GC_NS_QUALIFY(GCCleanUpFunc) clean_up = nullptr, void* data = nullptr) {
  void* memory = GC_NS_QUALIFY(gc)::operator new(bytes, placement);
  if (clean_up && placement == GC_NS_QUALIFY(UseGC)) {
    GC_REGISTER_FINALIZER_IGNORE_SELF(memory, clean_up, data, nullptr, nullptr);
  }
  return memory;
}

inline void* operator new[](size_t bytes, GC_NS_QUALIFY(GCPlacement) placement,
                            GC_NS_QUALIFY(GCCleanUpFunc) clean_up = nullptr, void* data = nullptr) {
  return operator new(bytes, placement, clean_up, data);
}

// These run when a constructor throws.
inline void operator delete(void* memory, GC_NS_QUALIFY(GCPlacement),
                            GC_NS_QUALIFY(GCCleanUpFunc) clean_up, void*) noexcept {
  if (clean_up) GC_REGISTER_FINALIZER_IGNORE_SELF(memory, nullptr, nullptr, nullptr, nullptr);
  GC_FREE(memory);
}

inline void operator delete[](void* memory, GC_NS_QUALIFY(GCPlacement) placement,
                              GC_NS_QUALIFY(GCCleanUpFunc) clean_up, void* data) noexcept {
  operator delete(memory, placement, clean_up, data);
}

#endif
