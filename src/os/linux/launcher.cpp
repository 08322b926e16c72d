#include <stillpoint/launcher.hpp>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace stillpoint {

void notify_launcher() {
  const char* path = secure_getenv(kLauncherFileVariable);
  if (path == nullptr) return;
  const int saved_errno = errno;
  // Not open(), write() and close(): they are cancellation points, and the caller holds a lock.
  const long file = syscall(SYS_openat, AT_FDCWD, path,
                            O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (file >= 0) {
    if (lseek(static_cast<int>(file), 0, SEEK_END) == 0) syscall(SYS_write, file, "+", 1);
    syscall(SYS_close, file);
  }
  errno = saved_errno;
}

}  // namespace stillpoint
