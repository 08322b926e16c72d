// Pinning the modules under musl
//
// Nothing keeps a module from coming, and a module that has come never goes. So a pin settles the
// list, and whoever reads it later also looks at what has been appended since. The pin has a lock
// of its own only to behave as it does elsewhere: one thread at a time holds it.

#include <stillpoint/modules.hpp>

#include <stillpoint/memory.hpp>
#include <stillpoint/sync.hpp>

#include <new>
#include <utility>

#include "os/linux/careful_read.hpp"
#include "os/linux/musl/module_list.hpp"
#include "os/linux/musl/thread_locals.hpp"
#include "os/threads.hpp"

namespace stillpoint {
namespace {

constinit Mutex pin_lock;
constinit thread_local unsigned pins_held = 0;

void take_pin() {
  if (pins_held++ == 0) pin_lock.lock();
}

// The data of a module that came during a pin. Its dlopen may yet fail, on a thread that no stop
// holds, and unmap it under whoever scans it. In a stopped world a copy is as good.
struct SegmentCopy {
  SegmentCopy* next;
  std::size_t mapped_bytes;
};
constinit SegmentCopy* copies = nullptr;

AddressRange copy_until_unpinned(AddressRange data) {
  data = data.whole_words();
  const std::size_t bytes = sizeof(SegmentCopy) + data.size();
  void* pages = map_pages(bytes);
  if (pages == nullptr) return data;
  copies = new (pages) SegmentCopy{copies, bytes};
  return AddressRange::of(copies + 1, os::copy_readable(data, copies + 1));
}

void release_pin() {
  if (--pins_held != 0) return;
  while (SegmentCopy* copy = copies) {
    copies = copy->next;
    unmap_pages(copy, copy->mapped_bytes);
  }
  pin_lock.unlock();
}

}  // namespace

void PinnedModules::for_each_data_segment(FunctionRef<void(const DataSegment&)> visit) const {
  bool in_executable = true;
  os::musl::for_each_module([&](const os::musl::ListedModule& module) {
    module.image.for_each_writable([&](AddressRange data) {
      if (!module.is_settled) data = copy_until_unpinned(data);
      if (!data.empty()) visit({module.path, data, in_executable});
    });
    in_executable = false;
    return true;
  });
}

namespace os {

void with_loader_locked(FunctionRef<void()> body) {
  take_pin();
  // Not in a nested pin, which may be inside a stop.
  if (pins_held == 1 && musl::settle_modules()) musl::note_settled_thread_locals();
  body();
  release_pin();
}

bool may_create_threads() { return true; }

// musl's fork takes care of its own lock.
void note_loader_before_fork() {}

void free_loader_in_child() {
  if (pins_held != 0) return;
  copies = nullptr;  // Their list may be half changed.
  pin_lock.reset_after_fork();
}

}  // namespace os
}  // namespace stillpoint
