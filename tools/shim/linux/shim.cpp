// Crash dumps for a program that knows nothing of them.
//
// The program must not be able to tell: some install a handler of their own only if they find the
// default action, and most give up on a crash by restoring it. So our handlers pose as that action.
// Each new thread gets a signal stack, without which an overflow could not be reported.
#include <stillpoint/dump.hpp>
#include <stillpoint/faults.hpp>

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/check.hpp"
#include "shim/settings.hpp"

extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*);

namespace stillpoint::shim {
namespace {

// For each signal, the action of ours that stands in for the default one, if any.
constinit struct sigaction stand_ins[32] = {};
constinit const char* dump_path = nullptr;

// Another library's constructor may call a wrapper before ours has run.
template <typename Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}
  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

using StartRoutine = void* (*)(void*);
constinit Next<int(int, const struct sigaction*, struct sigaction*)> next_sigaction("sigaction");
constinit Next<sighandler_t(int, sighandler_t)> next_signal("signal");
constinit Next<int(pthread_t*, const pthread_attr_t*, StartRoutine, void*)> next_create(
    "pthread_create");

const struct sigaction* stand_in_for(int signal) {
  const bool has_one = signal > 0 && signal < static_cast<int>(std::size(stand_ins)) &&
                       stand_ins[signal].sa_handler != SIG_DFL;
  return has_one ? &stand_ins[signal] : nullptr;
}

// Runs `install`, and notes which default actions it replaced.
void install_as_defaults(auto install) {
  struct sigaction before[std::size(stand_ins)] = {};
  for (unsigned signal = 1; signal < std::size(before); ++signal) {
    __sigaction(signal, nullptr, &before[signal]);
  }
  install();
  for (unsigned signal = 1; signal < std::size(before); ++signal) {
    if (before[signal].sa_handler == SIG_DFL) __sigaction(signal, nullptr, &stand_ins[signal]);
  }
}

void dump_on_signal(const char* number) {
  struct sigaction action = {};
  action.sa_handler = [](int) { dump_threads_to_file(dump_path); };
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  char* end = nullptr;
  const long signal = std::strtol(number, &end, 10);
  if (*end != '\0' || signal <= 0 || signal >= NSIG ||
      __sigaction(static_cast<int>(signal), &action, nullptr) != 0) {
    report(kDumpSignalVariable, " is not the number of a signal that can be caught: ", number);
  }
}

[[gnu::constructor]] void start() {
  // Looked up now, because programs call them in signal handlers.
  next_sigaction.get();
  next_signal.get();
  const char* path = secure_getenv(kDumpFileVariable);
  if (path == nullptr) return;
  dump_path = strdup(path);  // A program may write over its environment.
  install_as_defaults([] {
    if (!dump_on_crash(dump_path)) report("cannot arrange for a crash dump to '", dump_path, "'");
    if (const char* number = secure_getenv(kDumpSignalVariable)) dump_on_signal(number);
  });
}

struct ThreadStart {
  StartRoutine routine;
  void* argument;
};

void* start_thread(void* opaque) {
  const ThreadStart start = *static_cast<ThreadStart*>(opaque);
  std::free(opaque);
  static_cast<void>(prepare_thread_for_faults());  // Without it, all but overflows are dumped.
  return start.routine(start.argument);
}

}  // namespace

extern "C" {

STILLPOINT_API int shim_sigaction(int, const struct sigaction*, struct sigaction*) asm("sigaction");
int shim_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  const struct sigaction* ours = stand_in_for(signal);
  const bool wants_default = ours != nullptr && action != nullptr && action->sa_handler == SIG_DFL;
  const int result = next_sigaction.get()(signal, wants_default ? ours : action, old);
  if (result == 0 && ours != nullptr && old != nullptr && old->sa_handler == ours->sa_handler) {
    *old = {};
  }
  return result;
}

STILLPOINT_API sighandler_t shim_signal(int, sighandler_t) asm("signal");
sighandler_t shim_signal(int signal, sighandler_t handler) {
  const struct sigaction* ours = stand_in_for(signal);
  if (ours != nullptr && handler == SIG_DFL) {
    const struct sigaction by_default = {};
    struct sigaction old = {};
    return shim_sigaction(signal, &by_default, &old) == 0 ? old.sa_handler : SIG_ERR;
  }
  const sighandler_t old = next_signal.get()(signal, handler);
  return ours != nullptr && old == ours->sa_handler ? SIG_DFL : old;
}

STILLPOINT_API int shim_create(pthread_t*, const pthread_attr_t*, StartRoutine,
                               void*) asm("pthread_create");
int shim_create(pthread_t* thread, const pthread_attr_t* attributes, StartRoutine routine,
                void* argument) {
  auto* start = static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart)));
  if (start == nullptr) return EAGAIN;
  *start = {routine, argument};
  const int error = next_create.get()(thread, attributes, start_thread, start);
  if (error != 0) std::free(start);
  return error;
}

}  // extern "C"
}  // namespace stillpoint::shim
