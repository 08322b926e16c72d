// libgc's entry points for POSIX threads, signals and fork.

#include <gc/gc.h>
#include <stillpoint/threads.hpp>

#include <atomic>

#include "libgc/runtime.hpp"
#include "os/libc_wrappers.hpp"

using namespace stillpoint;
using namespace stillpoint::libgc;

namespace {

// Threads are restarted without a signal. This is only what the client is told.
constinit std::atomic<int> restart_signal{SIGXCPU};

bool has_started() {
  bool any_thread = false;
  list_threads([&](Thread&) { any_thread = true; });
  return any_thread;
}

}  // namespace

bool libgc::may_count_on_one_thread() { return true; }

ThreadRef libgc::find_client_thread(void* name) { return find_thread_by_handle(address_of(name)); }

void os::before_namespace_change() { retire_helpers(); }

int GC_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                      void* argument) {
  ensure_initialized();
  client_uses_threads();
  static_assert(sizeof(pthread_t) == sizeof(NativeHandle));
  return create_thread(reinterpret_cast<NativeHandle*>(thread), attributes, start, argument);
}

int GC_pthread_join(pthread_t thread, void** result) { return join_thread(thread, result); }
int GC_pthread_detach(pthread_t thread) { return disown_thread(thread); }
SP_LEAVES_BY_UNWINDING void GC_pthread_exit(void* result) { exit_thread(result); }

// A stopped thread puts off its cancellation, and one that is cancelled detaches by itself.
int GC_pthread_cancel(pthread_t thread) { return pthread_cancel(thread); }

// A collection pins the modules, so there is nothing to exclude.
void* GC_dlopen(const char* path, int mode) { return dlopen(path, mode); }

int GC_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) {
  return os::set_mask_sparing_stops(how, set, previous);
}

void GC_set_suspend_signal(int signal_number) {
  if (!has_started()) set_stop_signal(signal_number);
}
int GC_get_suspend_signal() { return stop_signal(); }

void GC_set_thr_restart_signal(int signal_number) {
  if (!has_started() && signal_number > 0) restart_signal = signal_number;
}
int GC_get_thr_restart_signal() { return restart_signal; }

// The handlers are always installed. They do no harm to a program that wants none, and they nest
// inside the calls of one that makes its own.
void GC_set_handle_fork(int) {}
void GC_atfork_prepare() { prepare_fork(); }
void GC_atfork_parent() { finish_fork_in_parent(); }
void GC_atfork_child() { finish_fork_in_child(); }
