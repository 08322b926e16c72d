// These go straight to the kernel: finding libc's own functions would take the loader's lock,
// and the signal calls must work in a handler.

#include "os/libc_wrappers.hpp"

#include <stillpoint/stop.hpp>

#include <sched.h>

#include "os/linux/system_call.hpp"

namespace stillpoint::os {

int set_mask_sparing_stops(int how, const sigset_t* set, sigset_t* previous) {
  sigset_t allowed;
  if (set != nullptr) {
    sigfillset(&allowed);  // Without libc's own signals, which no program may block.
    if (how != SIG_UNBLOCK) sigdelset(&allowed, stop_signal());
    sigandset(&allowed, &allowed, set);
    set = &allowed;
  }
  return static_cast<int>(-change_signal_mask(how, set, previous));
}

}  // namespace stillpoint::os

using namespace stillpoint;

// As libc declares them.
#ifdef __GLIBC__
#define LIBC_NOEXCEPT noexcept
#else
#define LIBC_NOEXCEPT
#endif

extern "C" {

STILLPOINT_API int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) LIBC_NOEXCEPT {
  return os::set_mask_sparing_stops(how, set, previous);
}

STILLPOINT_API int sigprocmask(int how, const sigset_t* set, sigset_t* previous) LIBC_NOEXCEPT {
  const int error = os::set_mask_sparing_stops(how, set, previous);
  if (error == 0) return 0;
  errno = error;
  return -1;
}

STILLPOINT_API int unshare(int flags) LIBC_NOEXCEPT {
  if ((flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)) != 0) {
    os::before_namespace_change();
  }
  return static_cast<int>(syscall(SYS_unshare, flags));
}

STILLPOINT_API int setns(int descriptor, int types) LIBC_NOEXCEPT {
  constexpr int kNeedOneThread = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME;
  if (types == 0 || (types & kNeedOneThread) != 0) os::before_namespace_change();
  return static_cast<int>(syscall(SYS_setns, descriptor, types));
}
}
