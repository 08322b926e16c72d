#include "os/log_file.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <stillpoint/report.hpp>

#include <cstddef>

#include "os/linux/system_call.hpp"

namespace stillpoint::os {

std::optional<int> open_log(const char* path) {
  if (getauxval(AT_SECURE) != 0) return std::nullopt;
  const int descriptor = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
  return descriptor >= 0 ? std::optional(descriptor) : std::nullopt;
}

void write_address_map(int descriptor) {
  const int map = open_file("/proc/self/maps", O_RDONLY);
  if (map < 0) return;
  char buffer[1024];
  for (long count = 0; (count = syscall(SYS_read, map, buffer, sizeof buffer)) > 0;) {
    write_text(descriptor, {buffer, static_cast<std::size_t>(count)});
  }
  syscall(SYS_close, map);
}

}  // namespace stillpoint::os
