// Raw system calls. Unlike libc's wrappers they are not cancellation points, and nobody
// interposes them.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <ctime>

namespace stillpoint::os {

// The result, or minus the error number. errno keeps its value.
long system_call(long number, auto... arguments) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of a pointer is meant.
  static_assert(((sizeof arguments <= sizeof(long)) && ...), "each argument must fit a register");
  const int saved_errno = errno;
  long result = syscall(number, arguments...);
  if (result == -1) result = -errno;
  errno = saved_errno;
  return result;
}

inline constexpr std::size_t kKernelSignalSetBytes = _NSIG / 8;

inline long change_signal_mask(int how, const void* set, void* old_set) {
  return system_call(SYS_rt_sigprocmask, how, set, old_set, kKernelSignalSetBytes);
}

// How long a call may wait. On a 32-bit CPU libc's timespec may be wider than the kernel's.
struct KernelTimeout {
  long seconds;
  long nanoseconds;
};

constexpr KernelTimeout to_timeout(std::chrono::nanoseconds time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {static_cast<long>(std::min<std::int64_t>(seconds.count(), LONG_MAX)),
          static_cast<long>((time - seconds).count())};
}

// The descriptor, or minus the error number.
inline int open_file(const char* path, int flags, mode_t mode = 0) {
  return static_cast<int>(
      system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE, mode));
}

// Empty on failure.
inline struct statx file_status(int file) {
  struct statx status = {};
  system_call(SYS_statx, file, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status);
  return status;
}

// getpid(), without a system call each time.
pid_t process_id();

}  // namespace stillpoint::os
