// libgc's GC_debug_* entry points, which allocate and free checked objects.
#include <algorithm>
#include <cstring>
#include <cwchar>

#include "libgc/checked_object.hpp"
#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

std::size_t GC_debug_header_size = CheckedObject::kHeaderBytes;

namespace {

Object object_around(const void* address, const char* failure) {
  const std::optional<Object> object = collector.heap().space().find_slot(address_of(address));
  if (!object) abort_with(failure);
  return *object;
}

template <typename Letter>
Letter* copy_text(const Letter* text, std::size_t length, const char* file, int line) {
  auto* copy =
      static_cast<Letter*>(GC_debug_malloc_atomic((length + 1) * sizeof(Letter), file, line));
  if (copy != nullptr) *std::copy_n(text, length, copy) = 0;
  return copy;
}

enum class Handle : std::uint8_t { kChecked, kPlain, kInvalid };

// What a pointer that is about to be freed refers to. Reports anything but a checked object.
Handle classify(const char* caller, const Object& object, const void* pointer) {
  const CheckedObject checked(object);
  const bool is_body = address_of(pointer) == checked.body();
  if (is_body && checked.is_checked() && !checked.is_freed()) return Handle::kChecked;
  if (address_of(pointer) == object.start && !checked.is_checked()) {
    error_stream.print(caller, ": the object at ", pointer, " is not from checked allocation");
    return Handle::kPlain;
  }
  if (is_body) {
    error_stream.print(caller, ": ", pointer, " was freed before; it is in the object ",
                       checked.description().data());
  } else {
    error_stream.print(caller, ": ", pointer, " is not the start of the object ",
                       checked.description().data());
  }
  return Handle::kInvalid;
}

// A collectable object stays out of use until it is unreachable, which lets a second free, or a
// write through a stale pointer, be caught rather than harm the slot's next owner.
void free_checked(const char* caller, const Object& object) {
  const CheckedObject checked(object);
  const bool damaged = checked.report_damage(caller);
  if (!damaged && collector.heap().kinds()[object.kind].collectable) {
    checked.mark_freed();
  } else {
    checked.erase();
    GC_free(pointer_to(object.start));
  }
}

// The collector knows a checked object by its base; its finalizer expects the body.
struct Closure {
  GC_finalization_proc function;
  void* data;
};

void finalize_body(void* base, void* closure) {
  const auto [function, data] = *static_cast<Closure*>(closure);
  function(GC_USR_PTR_FROM_BASE(base), data);
}

void register_on_base(GC_finalizer_registrar_* add, void* body, Closure wanted,
                      GC_finalization_proc* old_function, void** old_data) {
  void* base = GC_base(body);
  if (base != nullptr && GC_USR_PTR_FROM_BASE(base) == body && wanted.function != nullptr &&
      GC_get_find_leak() == 0) {
    auto* closure = static_cast<Closure*>(GC_malloc(sizeof wanted));
    if (closure == nullptr) return;
    *closure = wanted;
    wanted = {finalize_body, closure};
  }
  // It stays as it is if there is no memory to register.
  Closure old{finalize_body, nullptr};
  add(base, wanted.function, wanted.data, &old.function, &old.data);
  if (old.function == finalize_body) {
    if (old.data == nullptr) return;
    old = *static_cast<Closure*>(old.data);
  }
  if (old_function != nullptr) *old_function = old.function;
  if (old_data != nullptr) *old_data = old.data;
}

}  // namespace

std::size_t GC_get_debug_header_size() { return CheckedObject::kHeaderBytes; }

void* GC_debug_generic_or_special_malloc(std::size_t bytes, int kind, const char* file, int line) {
  start_checking();
  const std::size_t total = saturating_add(bytes, CheckedObject::kOverheadBytes);
  void* base = GC_generic_malloc(total, kind);
  const std::optional<Object> object = collector.heap().space().find_slot(address_of(base));
  // The out-of-memory hook may have answered with anything.
  if (!object || object->start != address_of(base) || object->bytes < total) {
    error_stream.print("GC: no memory for ", bytes, " bytes at ",
                       file != nullptr ? file : "unknown", ':', line);
    return nullptr;
  }
  CheckedObject(*object).stamp(file, line, bytes);
  return static_cast<char*>(base) + CheckedObject::kHeaderBytes;
}

#define SP_CHECKED_ALLOCATOR(name, kind)                                 \
  void* GC_debug_##name(std::size_t bytes, const char* file, int line) { \
    return GC_debug_generic_or_special_malloc(bytes, kind, file, line);  \
  }
SP_CHECKED_ALLOCATOR(malloc, kNormalKind)
SP_CHECKED_ALLOCATOR(malloc_ignore_off_page, kNormalKind)
SP_CHECKED_ALLOCATOR(malloc_stubborn, kNormalKind)
SP_CHECKED_ALLOCATOR(malloc_atomic, kAtomicKind)
SP_CHECKED_ALLOCATOR(malloc_atomic_ignore_off_page, kAtomicKind)
SP_CHECKED_ALLOCATOR(malloc_uncollectable, kUncollectableKind)
SP_CHECKED_ALLOCATOR(malloc_atomic_uncollectable, kAtomicUncollectableKind)

char* GC_debug_strdup(const char* text, const char* file, int line) {
  return text != nullptr ? copy_text(text, std::strlen(text), file, line) : nullptr;
}
char* GC_debug_strndup(const char* text, std::size_t limit, const char* file, int line) {
  return copy_text(text, strnlen(text, limit), file, line);
}
wchar_t* GC_debug_wcsdup(const wchar_t* text, const char* file, int line) {
  return copy_text(text, std::wcslen(text), file, line);
}
wchar_t* GC_wcsdup(const wchar_t* text) {
  auto* copy = static_cast<wchar_t*>(GC_malloc_atomic((std::wcslen(text) + 1) * sizeof *text));
  return copy != nullptr ? std::wcscpy(copy, text) : nullptr;
}

void GC_debug_free(void* pointer) {
  if (pointer == nullptr) return;
  const Object object = object_around(pointer, "GC_debug_free: the address is not in an object");
  const Handle handle = classify("GC_debug_free", object, pointer);
  if (handle == Handle::kChecked) free_checked("GC_debug_free", object);
  if (handle == Handle::kPlain) GC_free(pointer);
}

// It always moves the object, so that a stale pointer is noticed.
void* GC_debug_realloc(void* pointer, std::size_t bytes, const char* file, int line) {
  if (pointer == nullptr) return GC_debug_malloc(bytes, file, line);
  const Object object = object_around(pointer, "GC_debug_realloc: the address is not in an object");
  const Handle handle = classify("GC_debug_realloc", object, pointer);
  if (handle != Handle::kChecked)
    return handle == Handle::kPlain ? GC_realloc(pointer, bytes) : nullptr;
  void* moved = nullptr;
  if (bytes != 0) {
    moved = GC_debug_generic_or_special_malloc(bytes, object.kind, file, line);
    if (moved == nullptr) return nullptr;
    std::memcpy(moved, pointer, std::min(bytes, CheckedObject(object).size()));
  }
  free_checked("GC_debug_realloc", object);
  return moved;
}

void* GC_debug_malloc_replacement(std::size_t bytes) { return GC_debug_malloc(bytes, nullptr, 0); }
void* GC_debug_realloc_replacement(void* pointer, std::size_t bytes) {
  return GC_debug_realloc(pointer, bytes, nullptr, 0);
}

#define SP_CHECKED_REGISTRAR(name)                                               \
  void GC_debug_##name(void* body, GC_finalization_proc function, void* data,    \
                       GC_finalization_proc* old_function, void** old_data) {    \
    register_on_base(GC_##name, body, {function, data}, old_function, old_data); \
  }
SP_CHECKED_REGISTRAR(register_finalizer)
SP_CHECKED_REGISTRAR(register_finalizer_ignore_self)
SP_CHECKED_REGISTRAR(register_finalizer_no_order)
SP_CHECKED_REGISTRAR(register_finalizer_unreachable)

void GC_debug_register_displacement(std::size_t offset) {
  GC_register_displacement(offset);
  GC_register_displacement(offset + CheckedObject::kHeaderBytes);
}

void GC_debug_change_stubborn(const void*) {}

void GC_debug_end_stubborn_change(const void* object) {
  object_around(object, "GC_debug_end_stubborn_change: the address is not in an object");
}

void GC_debug_ptr_store_and_dirty(void* slot, const void* value) {
  GC_ptr_store_and_dirty(GC_is_visible(slot), GC_is_valid_displacement(const_cast<void*>(value)));
}
