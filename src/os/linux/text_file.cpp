#include "os/linux/text_file.hpp"

#include <fcntl.h>

#include <charconv>
#include <cstring>

#include "base/text_writer.hpp"
#include "os/linux/system_call.hpp"

namespace stillpoint::os {
namespace {

void read_lines(long file, FunctionRef<bool(std::string_view)> visit) {
  char buffer[1024];
  std::size_t held = 0;
  bool skipping = false;  // The rest of a long line.
  for (;;) {
    const long count = system_call(SYS_read, file, buffer + held, sizeof buffer - held);
    if (count == -EINTR) continue;
    if (count <= 0) break;
    std::string_view text(buffer, held + count);
    while (text.find('\n') != std::string_view::npos) {
      const std::string_view line = take_field(text, '\n');
      if (!skipping && !visit(line)) return;
      skipping = false;
    }
    if (text.size() == sizeof buffer) {
      if (!skipping && !visit(text)) return;
      skipping = true;
      text.remove_prefix(text.size());
    }
    held = text.size();
    std::memmove(buffer, text.data(), held);
  }
  if (held > 0 && !skipping) visit({buffer, held});
}

}  // namespace

void for_each_line(const char* path, FunctionRef<bool(std::string_view)> visit) {
  const long file = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  read_lines(file, visit);
  system_call(SYS_close, file);
}

void for_each_task_line(NativeId id, const char* file, FunctionRef<bool(std::string_view)> visit) {
  char path[64];
  TextWriter(path) << "/proc/self/task/" << id << '/' << file;
  for_each_line(path, visit);
}

std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

std::optional<std::uint64_t> leading_number(std::string_view text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (result.ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<std::uint64_t> task_status_number(NativeId id, std::string_view key, int base) {
  std::optional<std::uint64_t> number;
  for_each_task_line(id, "status", [&](std::string_view line) {
    if (!line.starts_with(key)) return true;
    line.remove_prefix(key.size());
    number = leading_number(line, base);
    return false;
  });
  return number;
}

}  // namespace stillpoint::os
