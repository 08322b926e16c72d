// libgc's entry points for Windows threads, and for winpthreads by way of its header.

#include <gc/gc.h>
#include <process.h>
#include <windows.h>
#include <stillpoint/threads.hpp>

#include <cerrno>
#include <new>
#include <utility>

#include "base/intrusive_list.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::libgc;

namespace {

// An uncollectable object, so that `value` is a root: first the argument, then the exit value.
struct Launch {
  void (*start)();
  void* value;
  // The rest is for winpthreads, and guarded by joinable_lock.
  GC_word thread = 0;
  bool has_started = false;
  ListLink<Launch> link = {};
};

constinit Mutex joinable_lock;
constinit IntrusiveList<Launch, &Launch::link> joinable;

template <typename Start>
Launch* prepare_launch(Start start, void* argument) {
  GC_allow_register_threads();
  void* memory = try_allocate(sizeof(Launch), gc::kUncollectableKind);
  if (memory == nullptr) return nullptr;
  return new (memory) Launch{reinterpret_cast<void (*)()>(start), argument};
}

void register_new_thread() {
  GC_stack_base bottom;
  GC_get_stack_base(&bottom);
  GC_register_my_thread(&bottom);
}

// The thread stays registered until it is gone, however it ends.
template <typename Result>
Result WINAPI run_thread(void* erased) {
  register_new_thread();
  const Launch launch = *static_cast<Launch*>(erased);
  GC_free(erased);
  return reinterpret_cast<Result(WINAPI*)(void*)>(launch.start)(launch.value);
}

Launch* find_joinable(GC_word thread) {
  return joinable.find([&](const Launch& launch) { return launch.thread == thread; });
}

void* run_pthread(void* erased) {
  register_new_thread();
  Launch& launch = *static_cast<Launch*>(erased);
  const auto start = reinterpret_cast<void* (*)(void*)>(launch.start);
  joinable_lock.lock();
  void* argument = std::exchange(launch.value, nullptr);
  const GC_word self = launch.thread;
  launch.has_started = true;
  const bool is_needed = joinable.is_listed(launch);
  joinable_lock.unlock();
  if (!is_needed) GC_free(&launch);
  void* result = start(argument);
  GC_pthread_keep_(self, result);
  return result;
}

}  // namespace

// The system itself adds threads to any process.
bool libgc::may_count_on_one_thread() { return false; }

ThreadRef libgc::find_client_thread(void* name) {
  return find_thread_by_native_id(GetThreadId(name));
}

HANDLE WINAPI GC_CreateThread(LPSECURITY_ATTRIBUTES security, GC_WIN32_SIZE_T stack_bytes,
                              LPTHREAD_START_ROUTINE start, void* argument, DWORD flags,
                              DWORD* id) {
  Launch* launch = prepare_launch(start, argument);
  if (launch == nullptr) {
    SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return nullptr;
  }
  HANDLE thread = CreateThread(security, stack_bytes, run_thread<DWORD>, launch, flags, id);
  if (thread == nullptr) {
    const DWORD error = GetLastError();
    GC_free(launch);
    SetLastError(error);
  }
  return thread;
}

GC_uintptr_t GC_beginthreadex(void* security, unsigned stack_bytes,
                              unsigned(__stdcall* start)(void*), void* argument, unsigned flags,
                              unsigned* id) {
  Launch* launch = prepare_launch(start, argument);
  if (launch == nullptr) {
    errno = EAGAIN;
    return 0;
  }
  const auto thread =
      _beginthreadex(security, stack_bytes, run_thread<unsigned>, launch, flags, id);
  if (thread == 0) GC_free(launch);
  return thread;
}

void WINAPI GC_ExitThread(DWORD exit_code) { ExitThread(exit_code); }
void GC_endthreadex(unsigned exit_code) { _endthreadex(exit_code); }

int GC_pthread_launch_(GC_pthread_creator_ create, GC_word* thread, const void* attributes,
                       int is_joinable, void* (*start)(void*), void* argument) {
  Launch* launch = prepare_launch(start, argument);
  if (launch == nullptr) return EAGAIN;
  joinable_lock.lock();
  const int error = create(thread, attributes, run_pthread, launch);
  if (error == 0) {
    launch->thread = *thread;
    if (is_joinable != 0) joinable.push_front(*launch);
  }
  joinable_lock.unlock();
  if (error != 0) GC_free(launch);
  return error;
}

void GC_pthread_keep_(GC_word thread, void* exit_value) {
  const ScopedLock lock(joinable_lock);
  if (Launch* launch = find_joinable(thread)) launch->value = exit_value;
}

// winpthreads counts its ids up, so that this one names no other thread yet.
void GC_pthread_forget_(GC_word thread) {
  joinable_lock.lock();
  Launch* launch = find_joinable(thread);
  if (launch != nullptr) joinable.remove(*launch);
  const bool is_spent = launch != nullptr && launch->has_started;
  joinable_lock.unlock();
  if (is_spent) GC_free(launch);
}

void GC_use_threads_discovery() {
  use_thread_discovery();
  GC_allow_register_threads();
}

// The libraries hear from the loader by themselves, however they are linked.
BOOL WINAPI GC_DllMain(HINSTANCE, ULONG, void*) { return TRUE; }

void GC_win32_free_heap() {
  retire_helpers();
  if (is_initialized()) collector.return_free_memory();
}

// There are no signals, and no fork.
void GC_set_suspend_signal(int) {}
int GC_get_suspend_signal() { return -1; }
void GC_set_thr_restart_signal(int) {}
int GC_get_thr_restart_signal() { return -1; }
void GC_set_handle_fork(int) {}
void GC_atfork_prepare() {}
void GC_atfork_parent() {}
void GC_atfork_child() {}
