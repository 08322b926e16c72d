// Thread-local variables that take no call and no allocation to reach, on every system:
//
//   SP_THREAD_LOCAL ThreadLocal<unsigned> depth;
//   ++*depth;
//
// Each starts value-initialised. A member is declared with SP_DECLARE_THREAD_LOCAL and defined
// outside its class.
#pragma once

#ifdef _WIN32
#include <stillpoint/thread_storage.h>

extern "C" {
extern unsigned long _tls_index;
extern char _tls_start;
}

#ifdef _MSC_VER
#pragma section(".tls$", read, write)
#define SP_THREAD_LOCAL __declspec(allocate(".tls$")) constinit
#else
#define SP_THREAD_LOCAL [[gnu::section(".tls$")]] constinit
#endif
#define SP_DECLARE_THREAD_LOCAL constinit
#else
#define SP_THREAD_LOCAL constinit thread_local
#define SP_DECLARE_THREAD_LOCAL constinit thread_local
#endif

namespace stillpoint {

template <typename T>
class ThreadLocal {
 public:
#ifdef _WIN32
  constexpr stillpoint_thread_variable place() const { return {&_tls_index, &_tls_start, &value_}; }
  T& operator*() { return *static_cast<T*>(stillpoint_own_copy(place())); }
#else
  T& operator*() { return value_; }
#endif
  T* operator->() { return &**this; }

 private:
  T value_{};
};

}  // namespace stillpoint
