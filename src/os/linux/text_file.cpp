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
  const int file = open_file(path, O_RDONLY);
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

bool set_has_signal(std::string_view hex_digits, int signal) {
  const unsigned bit = signal - 1;
  if (bit / 4 >= hex_digits.size()) return false;
  const char& digit = hex_digits[hex_digits.size() - 1 - bit / 4];
  return ((leading_number({&digit, 1}, 16).value_or(0) >> bit % 4) & 1) != 0;
}

std::optional<TaskStatus> read_task_status(NativeId id, int signal) {
  std::optional<TaskStatus> status;
  char state = '?';
  for_each_task_line(id, "status", [&](std::string_view line) {
    const std::string_view key = take_field(line, '\t');
    if (key == "State:" && !line.empty()) state = line.front();
    if (key == "SigBlk:") status = {state, set_has_signal(line, signal)};
    return !status;
  });
  return status;
}

}  // namespace stillpoint::os
