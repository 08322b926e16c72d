// Finding, naming, creating and joining threads.

#include "os/threads.hpp"

#include <new>

#include "os/interrupts.hpp"
#include "os/outside_control.hpp"
#include "os/windows/thread_table.hpp"
#include "os/windows/threads.hpp"

namespace stillpoint::os {
namespace {

// Runs `ask` on a handle of the thread, if it can be opened.
bool with_thread(NativeId id, FunctionRef<bool(HANDLE)> ask) {
  const LastErrorKept kept;
  HANDLE thread = OpenThread(THREAD_QUERY_INFORMATION | SYNCHRONIZE, FALSE, static_cast<DWORD>(id));
  if (thread == nullptr) return false;
  const bool answer = GetProcessIdOfThread(thread) == GetCurrentProcessId() && ask(thread);
  CloseHandle(thread);
  return answer;
}

struct Start {
  void* (*function)(void*);
  void* argument;
  NativeHandle handle;  // Zero if the thread should do nothing.
};

DWORD WINAPI run_thread(void* erased) {
  const Start start = *static_cast<Start*>(erased);
  HeapFree(GetProcessHeap(), 0, erased);
  if (start.handle == 0) return 0;
  set_launch_handle(start.handle);
  notes_of(start.handle)->exit_value = start.function(start.argument);
  return 0;
}

// The one caller that gets the notes gives up the joiner's hold.
ThreadNotes* take_joinable(NativeHandle handle) {
  ThreadNotes* notes = notes_of(handle);
  return notes != nullptr && notes->joinable.exchange(false) ? notes : nullptr;
}

}  // namespace

NativeId current_thread_id() { return GetCurrentThreadId(); }

bool thread_exists(NativeId id) {
  return with_thread(id, [](HANDLE thread) { return !has_ended(address_of(thread)); });
}

bool accepts_interrupts(NativeId id) {
  return with_thread(id, [](HANDLE thread) { return !is_helper(thread); });
}

// GetThreadDescription would allocate.
ThreadName thread_name(NativeId id) {
  constexpr int kNameInformation = 38;
  struct {
    UNICODE_STRING text;
    wchar_t room[512];
  } description{};
  ThreadName name = {};
  if (with_thread(id, [&](HANDLE it) { return query_thread(it, kNameInformation, description); })) {
    to_utf8(text_of(description.text), name);
  }
  return name;
}

// Not Toolhelp, which allocates and lists the whole system.
void for_each_thread_handle(FunctionRef<void(HANDLE, DWORD)> visit) {
  HANDLE thread = nullptr;
  for (HANDLE next = nullptr;
       NT_SUCCESS(NtGetNextThread(GetCurrentProcess(), thread, THREAD_ALL_ACCESS, 0, 0, &next));) {
    if (thread != nullptr) CloseHandle(thread);
    thread = next;
    visit(thread, GetThreadId(thread));
  }
  if (thread != nullptr) CloseHandle(thread);
}

void for_each_thread_in_process(FunctionRef<void(NativeId)> visit) {
  for_each_thread_handle([&](HANDLE, DWORD id) { visit(id); });
}

DWORD loader_lock_holder() {
  constexpr std::size_t kLockOffset = sizeof(Address) == 8 ? 0x110 : 0xa0;
  const auto* lock = *pointer_to<const volatile RTL_CRITICAL_SECTION*>(
      address_of(own_environment().process) + kLockOffset);
  return static_cast<DWORD>(address_of(lock->OwningThread));
}

bool may_create_threads() {
  return loader_lock_holder() != GetCurrentThreadId() && !process_is_exiting();
}

int create_thread(NativeHandle* handle, const void* attributes, void* (*function)(void*),
                  void* argument) {
  void* memory = HeapAlloc(GetProcessHeap(), 0, sizeof(Start));
  if (memory == nullptr) return out_of_resources_error();
  auto* start = new (memory) Start{function, argument, 0};
  const std::size_t stack_bytes =
      attributes != nullptr ? static_cast<const sp_thread_attributes*>(attributes)->stack_bytes : 0;
  DWORD id = 0;
  HANDLE thread = CreateThread(nullptr, stack_bytes, run_thread, start,
                               CREATE_SUSPENDED | STACK_SIZE_PARAM_IS_A_RESERVATION, &id);
  if (thread == nullptr) {
    const DWORD error = GetLastError();
    HeapFree(GetProcessHeap(), 0, start);
    return static_cast<int>(error);
  }
  ThreadNotes* notes = enter_thread(thread, id);
  if (notes != nullptr) {
    notes->joinable = !starts_disowned(attributes);
    if (notes->joinable) ++notes->holders;
    *handle = start->handle = address_of(thread);
  }
  ResumeThread(thread);
  if (notes != nullptr) return 0;
  CloseHandle(thread);
  return out_of_resources_error();
}

int join_thread(NativeHandle handle, void** exit_value) {
  if (GetThreadId(as_handle(handle)) == GetCurrentThreadId()) return ERROR_POSSIBLE_DEADLOCK;
  const ThreadNotes* notes = take_joinable(handle);
  if (notes == nullptr) return ERROR_INVALID_HANDLE;
  WaitForSingleObject(as_handle(handle), INFINITE);
  *exit_value = notes->exit_value;
  drop_holder(handle);
  return 0;
}

int disown_thread(NativeHandle handle) {
  if (take_joinable(handle) == nullptr) return ERROR_INVALID_HANDLE;
  drop_holder(handle);
  return 0;
}

void exit_thread(void* exit_value) {
  if (ThreadNotes* notes = notes_of(current_thread_handle())) notes->exit_value = exit_value;
  ExitThread(0);
}

bool starts_disowned(const void* attributes) {
  return attributes != nullptr && static_cast<const sp_thread_attributes*>(attributes)->disowned;
}

int out_of_resources_error() { return ERROR_NOT_ENOUGH_MEMORY; }

}  // namespace stillpoint::os
