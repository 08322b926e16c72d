#include <stillpoint/report.hpp>

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace stillpoint {

void write_error(std::string_view text) { write_text(STDERR_FILENO, text); }

void write_text(int descriptor, std::string_view text) {
  const int saved_errno = errno;
  while (!text.empty()) {
    // Not write(): that is a cancellation point, and the caller may hold a lock.
    const long written = syscall(SYS_write, descriptor, text.data(), text.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) break;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  errno = saved_errno;
}

}  // namespace stillpoint
