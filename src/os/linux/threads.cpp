#include "os/threads.hpp"

#include <stillpoint/system.hpp>

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <climits>

#include "base/check.hpp"
#include "os/linux/emulator.hpp"
#include "os/linux/libc.hpp"
#include "os/linux/system_call.hpp"
#include "os/linux/text_file.hpp"

namespace stillpoint::os {
namespace {

constinit pthread_key_t exit_key;
void (*on_thread_exit)() = nullptr;
constinit thread_local unsigned char exit_rounds = 0;

// Other keys' destructors may use the runtime, and their values are roots, so this one sets its
// key again to come after them. It leaves the last round to a thread that attaches once more,
// and to the sanitizers, which take their own thread apart in it.
void run_exit_round(void*) {
  if (++exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    watch_thread_exit();
  } else {
    on_thread_exit();
  }
}

// The process that first had to do with threads.
pid_t first_process() {
  static constinit std::atomic<pid_t> first{0};
  pid_t none = 0;
  first.compare_exchange_strong(none, process_id(), std::memory_order_relaxed);
  return first.load(std::memory_order_relaxed);
}

int create_with_stack(pthread_t* handle, std::size_t stack_bytes, void* (*start)(void*),
                      void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  int error = pthread_attr_setstacksize(
      &attributes, std::max<std::size_t>(stack_bytes, PTHREAD_STACK_MIN) + libc::stack_overhead());
  if (error == 0) error = pthread_create(handle, &attributes, start, argument);
  pthread_attr_destroy(&attributes);
  return error;
}

}  // namespace

NativeId current_thread_id() { return system_call(SYS_gettid); }
NativeId first_thread_id() { return process_id(); }
NativeHandle current_thread_handle() { return pthread_self(); }

bool thread_exists(NativeId id) {
  return system_call(SYS_tgkill, process_id(), static_cast<pid_t>(id), 0) != -ESRCH;
}

ThreadName thread_name(NativeId id) {
  ThreadName name;
  TextWriter writer(name);
  const char* separator = "";  // A name may have newlines of its own.
  for_each_task_line(id, "comm", [&](std::string_view line) {
    writer << std::exchange(separator, "\n") << line;
    return true;
  });
  return name;
}

void for_each_thread_in_process(FunctionRef<void(NativeId)> visit) {
  const long folder =
      system_call(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  static_assert(sizeof(dirent::d_ino) == 8, "libc's record must be that of getdents64");
  alignas(dirent) char buffer[1024];
  for (long size; (size = system_call(SYS_getdents64, folder, buffer, sizeof buffer)) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent*>(buffer + offset);
      if (const auto id = leading_number(entry->d_name)) visit(*id);
      offset += entry->d_reclen;
    }
  }
  system_call(SYS_close, folder);
}

void install_life_hooks(const LifeHooks& hooks) {
  first_process();
  on_thread_exit = hooks.on_exit;
  SP_CHECK(pthread_key_create(&exit_key, run_exit_round) == 0, "no thread-specific key is left");
  libc::prepare(exit_key);
  SP_CHECK(
      pthread_atfork(hooks.before_fork, hooks.after_fork_in_parent, hooks.after_fork_in_child) == 0,
      "no memory for the fork handlers");
}

void guard_fork(void (*before)(), void (*after)()) {
  SP_CHECK(pthread_atfork(before, after, after) == 0, "no memory for the fork handlers");
}

void watch_thread_exit() { pthread_setspecific(exit_key, &exit_key); }

int create_thread(NativeHandle* handle, const void* attributes, void* (*start)(void*),
                  void* argument) {
  static_assert(sizeof(NativeHandle) == sizeof(pthread_t));
  return pthread_create(reinterpret_cast<pthread_t*>(handle),
                        static_cast<const pthread_attr_t*>(attributes), start, argument);
}

int join_thread(NativeHandle handle, void** exit_value) { return pthread_join(handle, exit_value); }
int disown_thread(NativeHandle handle) { return pthread_detach(handle); }
void exit_thread(void* exit_value) { pthread_exit(exit_value); }
int out_of_resources_error() { return EAGAIN; }

bool starts_disowned(const void* attributes) {
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) {
    pthread_attr_getdetachstate(static_cast<const pthread_attr_t*>(attributes), &state);
  }
  return state == PTHREAD_CREATE_DETACHED;
}

bool HelperThread::start(void (*body)(void*), void* argument, const char* name,
                         std::size_t stack_bytes) {
  // qemu aborts at a new thread in a child whose parent had several.
  if (first_process() != process_id() && is_emulated()) return false;
  body_ = body;
  argument_ = argument;
  id_.store(0, std::memory_order_relaxed);
  TextWriter(name_) << name;
  const auto enter = [](void* erased) -> void* {
    auto& self = *static_cast<HelperThread*>(erased);
    self.id_.store(current_thread_id(), std::memory_order_release);
    system_call(SYS_prctl, PR_SET_NAME, self.name_);
    self.body_(self.argument_);
    return nullptr;
  };

  // The thread inherits the mask. A full set leaves out libc's own signals, which setuid needs.
  const int saved_errno = errno;
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  change_signal_mask(SIG_BLOCK, &all, &previous);
  pthread_t handle;
  const bool created = create_with_stack(&handle, stack_bytes, enter, this) == 0;
  change_signal_mask(SIG_SETMASK, &previous, nullptr);
  errno = saved_errno;
  handle_ = created ? handle : 0;
  return created;
}

bool HelperThread::has_ended() const {
  const NativeId id = id_.load(std::memory_order_acquire);
  return id != 0 && !thread_exists(id);
}

bool HelperThread::await_end(std::chrono::nanoseconds patience) const {
  const auto began = monotonic_time();
  for (int turn = 0; !has_ended(); ++turn) {
    if (monotonic_time() - began > patience) return false;
    turn < 100 ? yield_cpu() : sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

bool HelperThread::join(std::chrono::nanoseconds patience) {
  if (!started()) return true;
  if (patience != kForever && !await_end(patience)) return false;
  const CancellationHeld held;
  pthread_join(std::exchange(handle_, 0), nullptr);
  // A join returns while the kernel is still taking the thread apart, and unshare would count it.
  // The wait is bounded because a debugger may keep the dead thread, or its id be reused.
  await_end(std::chrono::seconds(1));
  // The id and the place in the thread group go under one lock, which this call takes too.
  sigset_t pending;
  system_call(SYS_rt_sigpending, &pending, kKernelSignalSetBytes);
  return true;
}

void HelperThread::abandon() { pthread_detach(std::exchange(handle_, 0)); }

}  // namespace stillpoint::os
