// The port's notes on each thread, found from the handle by which the library knows it.
#pragma once

#include <stillpoint/thread.hpp>

#include <atomic>

#include "os/windows/win32.hpp"

namespace stillpoint::os {

struct ThreadNotes {
  std::atomic<unsigned> holders;  // The thread's record, whoever may join it, and its own launch.
  std::atomic<DWORD> id;
  std::atomic<Thread*> attached;
  std::atomic<bool> unaware;  // It was attached from outside, and has not asked since.
  std::atomic<bool> ending;
  bool context_is_stale;  // While it is frozen.
  std::atomic<bool> joinable;
  const ThreadEnvironment* environment;
  void* exit_value;
};

// Takes `handle` over, with one holder. Null if memory ran out.
ThreadNotes* enter_thread(HANDLE handle, DWORD id);
// Null unless the handle has been entered and still has a holder.
ThreadNotes* notes_of(NativeHandle handle);
void drop_holder(NativeHandle handle);

// For a thread of create_thread, which holds the handle that its creator got.
void set_launch_handle(NativeHandle handle);
// Called on every thread as it exits.
void note_own_exit();

// Null if the thread is not attached. Takes no lock.
Thread* attached_thread(NativeId id);

// What ExitProcess gave the threads that it killed.
DWORD exit_code_of_killed_threads();

// Null if the thread has none yet, or no longer.
const ThreadEnvironment* environment_of(HANDLE thread);

template <typename Answer>
bool query_thread(HANDLE thread, int question, Answer& answer) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the header names only a few.
  return NT_SUCCESS(NtQueryInformationThread(thread, static_cast<THREADINFOCLASS>(question),
                                             &answer, sizeof answer, nullptr));
}

}  // namespace stillpoint::os
