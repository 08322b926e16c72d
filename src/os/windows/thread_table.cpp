// Handles are small multiples of four, so the notes are an array over them, made page by page.

#include "os/windows/thread_table.hpp"

#include <stillpoint/memory.hpp>

#include "base/check.hpp"
#include "os/outside_control.hpp"
#include "os/thread_local.hpp"
#include "os/threads.hpp"
#include "os/windows/regions.hpp"
#include "os/windows/suspension.hpp"

namespace stillpoint {
namespace os {
namespace {

constexpr std::size_t kHandleStep = 4;
constexpr std::size_t kNotesPerPage = 256;
constexpr std::size_t kHandlesPerPage = kHandleStep * kNotesPerPage;

struct Page {
  std::atomic<Page*> next;
  NativeHandle first;
  ThreadNotes notes[kNotesPerPage];
};

constinit std::atomic<Page*> pages{nullptr};
constinit std::atomic<unsigned> unaware_count{0};
constinit std::atomic<unsigned> ending_count{0};

SP_THREAD_LOCAL ThreadLocal<Thread*> current;
SP_THREAD_LOCAL ThreadLocal<NativeHandle> launch_handle;

ThreadNotes* place_of(NativeHandle handle, bool adds) {
  const NativeHandle first = align_down(handle, kHandlesPerPage);
  for (std::atomic<Page*>* link = &pages;;) {
    Page* page = link->load(std::memory_order_acquire);
    if (page == nullptr) {
      auto* fresh = adds ? static_cast<Page*>(map_pages(sizeof(Page))) : nullptr;
      if (fresh == nullptr) return nullptr;
      fresh->first = first;
      if (!link->compare_exchange_strong(page, fresh)) unmap_pages(fresh, sizeof(Page));
    } else if (page->first == first) {
      return &page->notes[(handle - first) / kHandleStep];
    } else {
      link = &page->next;
    }
  }
}

NativeHandle find_handle(FunctionRef<bool(NativeHandle, ThreadNotes&)> matches) {
  for (Page* page = pages.load(); page != nullptr; page = page->next.load()) {
    for (std::size_t index = 0; index < kNotesPerPage; ++index) {
      const NativeHandle handle = page->first + index * kHandleStep;
      if (page->notes[index].holders != 0 && matches(handle, page->notes[index])) return handle;
    }
  }
  return 0;
}

NativeHandle handle_of_attached(NativeId id) {
  return find_handle([id](NativeHandle, const ThreadNotes& notes) {
    return notes.id == id && notes.attached != nullptr;
  });
}

Thread* become_aware() {
  const NativeHandle handle = handle_of_attached(GetCurrentThreadId());
  if (handle == 0) return nullptr;
  ThreadNotes& notes = *notes_of(handle);
  if (notes.unaware.exchange(false)) --unaware_count;
  return *current = notes.attached;
}

AddressRange stack_of(const ThreadEnvironment& environment) {
  const Address base = address_of(environment.stack.StackBase);
  return {Region(base - 1).allocation, base};
}

}  // namespace

ThreadNotes* enter_thread(HANDLE handle, DWORD id) {
  ThreadNotes* notes = place_of(address_of(handle), /*adds=*/true);
  if (notes == nullptr) return nullptr;
  notes->id = id;
  notes->exit_value = nullptr;
  notes->context_is_stale = false;
  notes->holders = 1;
  return notes;
}

ThreadNotes* notes_of(NativeHandle handle) {
  ThreadNotes* notes = place_of(handle, /*adds=*/false);
  return notes != nullptr && notes->holders != 0 ? notes : nullptr;
}

void drop_holder(NativeHandle handle) {
  if (--notes_of(handle)->holders == 0) CloseHandle(as_handle(handle));
}

void set_launch_handle(NativeHandle handle) { *launch_handle = handle; }

void note_own_exit() {
  if (const Thread* self = Thread::current()) {
    if (!notes_of(self->native_handle())->ending.exchange(true)) ++ending_count;
  }
  if (*launch_handle != 0) drop_holder(std::exchange(*launch_handle, 0));
}

Thread* attached_thread(NativeId id) {
  const ThreadNotes* notes = notes_of(handle_of_attached(id));
  return notes != nullptr ? notes->attached.load() : nullptr;
}

DWORD exit_code_of_killed_threads() {
  DWORD code = 0;
  const NativeHandle killed = find_handle([&](NativeHandle handle, const ThreadNotes& notes) {
    return notes.attached != nullptr && !notes.ending &&
           GetExitCodeThread(as_handle(handle), &code) != 0 && code != STILL_ACTIVE;
  });
  return killed != 0 ? code : ERROR_POSSIBLE_DEADLOCK;
}

const ThreadEnvironment* environment_of(HANDLE thread) {
  constexpr int kBasicInformation = 0;
  struct {
    NTSTATUS exit_status;
    const ThreadEnvironment* environment;
    void* ids_and_affinity[3];
    LONG priorities[2];
  } basics{};
  return query_thread(thread, kBasicInformation, basics) ? basics.environment : nullptr;
}

NativeHandle current_thread_handle() {
  if (*launch_handle != 0) return *launch_handle;
  const Thread* self = Thread::current();
  return self != nullptr ? self->native_handle() : 0;
}

SystemStack current_stack(bool) {
  return {.bounds = stack_of(own_environment()),
          .is_main = current_thread_id() == first_thread_id()};
}

bool controls_from_outside() { return true; }

NativeHandle retain_current_thread() {
  HANDLE handle = as_handle(*launch_handle);
  if (handle != nullptr) {
    ++notes_of(*launch_handle)->holders;
  } else {
    SP_CHECK(DuplicateHandle(GetCurrentProcess(), GetCurrentThread(), GetCurrentProcess(), &handle,
                             0, FALSE, DUPLICATE_SAME_ACCESS) != 0 &&
                 enter_thread(handle, GetCurrentThreadId()) != nullptr,
             "no handle is left for attaching a thread");
  }
  notes_of(address_of(handle))->environment = &own_environment();
  return address_of(handle);
}

std::optional<ForeignThread> retain_thread(NativeId id) {
  // One from create_thread keeps the handle that its creator has.
  NativeHandle handle = find_handle([id](NativeHandle, ThreadNotes& notes) {
    unsigned count = notes.id == id ? notes.holders.load() : 0;
    while (count != 0 && !notes.holders.compare_exchange_weak(count, count + 1)) {
    }
    return count != 0;
  });
  if (handle == 0) {
    HANDLE opened = OpenThread(THREAD_ALL_ACCESS, FALSE, static_cast<DWORD>(id));
    if (opened == nullptr) return std::nullopt;
    SP_CHECK(enter_thread(opened, static_cast<DWORD>(id)) != nullptr, "no memory for a thread");
    handle = address_of(opened);
  }
  // Suspended, so that it does not exit under the reader.
  std::optional<ForeignThread> found;
  pass_through_kernel(as_handle(handle), [&] {
    const ThreadEnvironment* environment = environment_of(as_handle(handle));
    notes_of(handle)->environment = environment;
    found = {handle, {.bounds = stack_of(*environment), .is_main = id == first_thread_id()}};
  });
  if (!found) drop_holder(handle);
  return found;
}

void release_thread(NativeHandle handle) {
  ThreadNotes& notes = *notes_of(handle);
  notes.attached = nullptr;
  if (notes.unaware.exchange(false)) --unaware_count;
  if (notes.ending.exchange(false)) --ending_count;
  drop_holder(handle);
}

void bind_thread(NativeHandle handle, Thread& thread) {
  ThreadNotes& notes = *notes_of(handle);
  if (notes.id == GetCurrentThreadId()) {
    *current = &thread;
  } else {
    notes.unaware = true;
    ++unaware_count;
  }
  notes.attached = &thread;
}

void unbind_current_thread() {
  notes_of((*current)->native_handle())->attached = nullptr;
  *current = nullptr;
}

bool is_ending(NativeHandle handle) { return notes_of(handle)->ending; }
bool any_thread_is_ending() { return ending_count.load(std::memory_order_relaxed) != 0; }

// TerminateThread returns before the thread is gone, and its stack goes before it is signalled.
bool has_ended(NativeHandle handle) {
  constexpr int kIsTerminated = 20;
  constexpr DWORD kMillisecondsToGo = 1000;
  ULONG terminated = 0;
  if (!under_wine() && query_thread(as_handle(handle), kIsTerminated, terminated) &&
      terminated == 0) {
    return false;
  }
  const DWORD wait = terminated != 0 ? kMillisecondsToGo : 0;
  return WaitForSingleObject(as_handle(handle), wait) == WAIT_OBJECT_0 || terminated != 0;
}

StackReport report_stack(NativeHandle handle) {
  const ThreadNotes& notes = *notes_of(handle);
  const NT_TIB& stack = notes.environment->stack;
  return {{address_of(stack.StackLimit), address_of(stack.StackBase)}, notes.context_is_stale};
}

}  // namespace os

Thread* Thread::current() {
  Thread* self = *os::current;
  return self != nullptr || os::unaware_count.load(std::memory_order_acquire) == 0
             ? self
             : os::become_aware();
}

}  // namespace stillpoint
