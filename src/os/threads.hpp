// What the thread layer needs from a system's threads. Each port implements it.
#pragma once

#include <stillpoint/compiler.h>
#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/thread.hpp>

#include <chrono>
#include <cstddef>

namespace stillpoint::os {

NativeId current_thread_id();
NativeId first_thread_id();
NativeHandle current_thread_handle();
bool thread_exists(NativeId id);
ThreadName thread_name(NativeId id);
void for_each_thread_in_process(FunctionRef<void(NativeId)> visit);

// Installs the process's hooks. `on_exit` runs on each thread that called watch_thread_exit,
// after its other destructors. A port that cannot promise that runs `on_ending` instead.
struct LifeHooks {
  void (*on_exit)();
  void (*on_ending)();
  void (*before_fork)();
  void (*after_fork_in_parent)();
  void (*after_fork_in_child)();
};
void install_life_hooks(const LifeHooks& hooks);
void watch_thread_exit();

// From arm to disarm, `on_left` runs if longjmp, a cancellation or a thread's exit discards the
// frame that holds the guard, with or without unwind tables. That disarms it. An exception does
// neither. Guards nest, and must lie on the real stack. Neither call enters the kernel.
struct FrameGuard {
  void* words[4];
};
void arm(FrameGuard& guard, void (*on_left)(void*), void* argument);
void disarm(FrameGuard& guard);

// For a lock of a later layer. `after` runs in parent and child.
void guard_fork(void (*before)(), void (*after)());

// No module comes or goes while `body` runs. It nests.
void with_loader_locked(FunctionRef<void()> body);

// A fork does not wait for the loader's lock, so the child must free it unless the forking thread
// is its holder.
void note_loader_before_fork();
void free_loader_in_child();
// False while the caller holds the loader's lock, under which creating a thread may deadlock.
bool may_create_threads();

// These return the system's error numbers.
int create_thread(NativeHandle* handle, const void* attributes, void* (*start)(void*),
                  void* argument);
int join_thread(NativeHandle handle, void** exit_value);
int disown_thread(NativeHandle handle);
[[noreturn]] SP_LEAVES_BY_UNWINDING void exit_thread(void* exit_value);
bool starts_disowned(const void* attributes);
int out_of_resources_error();

// A thread of the library's own, which blocks every signal.
class HelperThread {
 public:
  // `name` and `body` are used by the new thread, which refers to this object until `body` starts.
  bool start(void (*body)(void*), void* argument, const char* name, std::size_t stack_bytes);
  bool started() const { return handle_ != 0; }
  // Whether it has ended, by returning or otherwise.
  bool has_ended() const;
  // Waits until the kernel no longer counts the thread. False if that takes too long.
  bool join(std::chrono::nanoseconds patience = kForever);
  // Lets go of a thread that may never end.
  void abandon();
  // In a child process, where the thread never existed.
  void forget() { handle_ = 0; }

 private:
  bool await_end(std::chrono::nanoseconds patience) const;

  NativeHandle handle_ = 0;
  std::atomic<NativeId> id_{0};
  void (*body_)(void*) = nullptr;
  void* argument_ = nullptr;
  char name_[16] = {};
};

void sleep_for(std::chrono::nanoseconds time);

// usable_cpu_count() as it was when first asked: enough to tell whether spinning can pay.
unsigned cached_cpu_count();

}  // namespace stillpoint::os
