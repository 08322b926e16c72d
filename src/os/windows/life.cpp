// What the loader tells of the process and its threads
//
// It does so with its lock held, and before some of the program's own thread-local destructors.
// So a thread does not detach here. It only notes that it is ending, stays a root, and is dropped
// by another once it is gone.

#include <stillpoint/sync.hpp>

#include "os/outside_control.hpp"
#include "os/threads.hpp"
#include "os/windows/thread_table.hpp"
#include "os/windows/threads.hpp"

namespace stillpoint::os {
namespace {

constinit DWORD loading_thread = 0;
constinit std::atomic<void (*)()> on_ending{nullptr};
constinit std::atomic<std::uint32_t> holds_on_new_threads{0};

// Handlers, callbacks and exiting helpers all lead here, so this module stays loaded.
void pin_own_module() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     reinterpret_cast<const wchar_t*>(&loading_thread), &module);
}

// Nothing in a stop needs the loader, so this wait always ends.
void await_admission() {
  while (const std::uint32_t holds = holds_on_new_threads.load()) {
    if (is_helper(GetCurrentThread())) return;
    wait_on_address(holds_on_new_threads, holds);
  }
}

void NTAPI follow_threads(void*, DWORD reason, void*) {
  if (reason == DLL_PROCESS_ATTACH) {
    loading_thread = GetCurrentThreadId();
    pin_own_module();
  } else if (reason == DLL_THREAD_ATTACH) {
    await_admission();
  } else if (reason == DLL_THREAD_DETACH) {
    if (const auto hook = on_ending.load(std::memory_order_acquire)) hook();
    note_own_exit();
  }
}
SP_ON_LOADER_EVENTS(follow_threads);

}  // namespace

// At exit the one thread that is left plays the part of one that has forked.
NativeId first_thread_id() { return process_is_exiting() ? GetCurrentThreadId() : loading_thread; }

void install_life_hooks(const LifeHooks& hooks) { on_ending = hooks.on_ending; }
void watch_thread_exit() {}

void hold_new_threads() { ++holds_on_new_threads; }

void admit_new_threads() {
  if (--holds_on_new_threads == 0) wake_all(holds_on_new_threads);
}

// There is no fork.
void guard_fork(void (*)(), void (*)()) {}
void note_loader_before_fork() {}
void free_loader_in_child() {}

}  // namespace stillpoint::os
