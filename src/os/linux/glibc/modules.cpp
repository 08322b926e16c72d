// Pinning the modules under glibc
//
// dl_iterate_phdr holds the lock that dlopen and dlclose need to change the list of modules. The
// lock is recursive, so a walk inside the first callback waits for nobody.
//
// Two things need the lock itself, which glibc does not export. fork leaves it as it was, so a
// child must free it. And a thread that holds it must not create another, because that takes a
// second lock, which dlopen takes first. It is recognised among the loader's data as the mutex
// whose count follows our own nesting.

#include <stillpoint/modules.hpp>

#include <link.h>
#include <pthread.h>

#include <atomic>

#include "os/linux/elf_image.hpp"
#include "os/linux/glibc/internals.hpp"
#include "os/thread_memory.hpp"
#include "os/threads.hpp"

namespace stillpoint {
namespace {

constinit thread_local bool pinned_here = false;
constinit thread_local bool forks_under_lock = false;

// A fork may catch a dlclose between unmapping a module and taking it off the list. It then stays
// listed for good, and so does its name, by whose address it is known here.
constinit const char* half_closed = nullptr;

// Goes on while `visit` returns true.
void walk_modules(FunctionRef<bool(const dl_phdr_info&)> visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* erased) {
        if (module->dlpi_name == half_closed) return 0;
        return (*static_cast<decltype(visit)*>(erased))(*module) ? 0 : 1;
      },
      &visit);
}

void walk_data_segments(FunctionRef<void(const DataSegment&)> visit) {
  bool in_executable = true;
  walk_modules([&](const dl_phdr_info& module) {
    os::ElfImage::of(module).for_each_writable(
        [&](AddressRange data) { visit({module.dlpi_name, data, in_executable}); });
    in_executable = false;
    return true;
  });
}

// Other threads write these fields as they take and release the loader's locks.
__attribute__((no_sanitize("address", "thread"))) unsigned holds_by(
    NativeId thread, const volatile pthread_mutex_t* lock) {
  const bool held = lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP &&
                    static_cast<NativeId>(lock->__data.__owner) == thread;
  return held ? lock->__data.__count : 0;
}

pthread_mutex_t* search_for_loader_lock() {
  AddressRange state{os::glibc::loader_state(), 0};
  walk_data_segments([&](const DataSegment& segment) {
    if (segment.range.contains(state.begin)) state.end = segment.range.end;
  });
  const NativeId self = os::current_thread_id();
  for (; state.size() >= sizeof(pthread_mutex_t); state.begin += alignof(pthread_mutex_t)) {
    auto* candidate = pointer_to<pthread_mutex_t>(state.begin);
    const unsigned outside = holds_by(self, candidate);
    if (outside == 0) continue;
    unsigned inside = 0;
    walk_modules([&](const dl_phdr_info&) {
      inside = holds_by(self, candidate);
      return false;
    });
    if (inside == outside + 1) return candidate;
  }
  return nullptr;
}

// Null if it cannot be recognised.
pthread_mutex_t* loader_lock() {
  static constinit std::atomic<pthread_mutex_t*> lock{nullptr};
  static constinit std::atomic<bool> searched{false};
  if (!searched.load(std::memory_order_acquire)) {
    os::with_loader_locked([] {
      lock.store(search_for_loader_lock(), std::memory_order_relaxed);
      searched.store(true, std::memory_order_release);
    });
  }
  return lock.load(std::memory_order_relaxed);
}

bool is_in_place(const dl_phdr_info& module) {
  if (!os::is_readable(AddressRange::of(module.dlpi_phdr, 1))) return false;
  bool mapped = true;
  os::ElfImage::of(module).for_each_writable(
      [&](AddressRange data) { mapped = mapped && os::is_mapped(data); });
  return mapped;
}

}  // namespace

void PinnedModules::for_each_data_segment(FunctionRef<void(const DataSegment&)> visit) const {
  walk_data_segments(visit);
}

namespace os {

void with_loader_locked(FunctionRef<void()> body) {
  if (pinned_here) return body();
  walk_modules([&](const dl_phdr_info&) {
    pinned_here = true;
    body();
    pinned_here = false;
    return false;
  });
}

void for_each_dynamic_tls(FunctionRef<void(const DynamicTls&)> visit) {
  if (!pinned_here) return;
  const AddressRange fixed = glibc::static_tls_of(current_thread_handle());
  walk_modules([&](const dl_phdr_info& module) {
    if (module.dlpi_tls_modid == 0 || fixed.contains(address_of(module.dlpi_tls_data))) return true;
    visit({module.dlpi_tls_modid, ElfImage::of(module).segment_of_type(PT_TLS).size()});
    return true;
  });
}

bool may_create_threads() {
  const pthread_mutex_t* lock = loader_lock();
  return lock != nullptr ? holds_by(current_thread_id(), lock) == 0 : !pinned_here;
}

void note_loader_before_fork() {
  const pthread_mutex_t* lock = loader_lock();
  forks_under_lock = lock != nullptr && holds_by(current_thread_id(), lock) != 0;
}

void free_loader_in_child() {
  pthread_mutex_t* lock = loader_lock();
  if (lock == nullptr || lock->__data.__lock == 0) return;
  if (forks_under_lock) {
    lock->__data.__owner = static_cast<int>(current_thread_id());  // A child has a new id.
    return;
  }
  *lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  walk_modules([](const dl_phdr_info& module) {
    if (!is_in_place(module)) half_closed = module.dlpi_name;
    return true;
  });
}

}  // namespace os
}  // namespace stillpoint
