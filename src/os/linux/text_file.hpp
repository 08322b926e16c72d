// Reads the kernel's text files without malloc or stdio.
#pragma once

#include <stillpoint/function_ref.hpp>
#include <stillpoint/thread.hpp>

#include <cstdint>
#include <optional>
#include <string_view>

namespace stillpoint::os {

// Goes on while `visit` returns true. Of a line longer than 1 KiB it sees only the start.
void for_each_line(const char* path, FunctionRef<bool(std::string_view)> visit);

// The same for /proc/self/task/`id`/`file`.
void for_each_task_line(NativeId id, const char* file, FunctionRef<bool(std::string_view)> visit);

// Removes from `text` the part up to the next separator, and that separator, and returns the part.
std::string_view take_field(std::string_view& text, char separator = ' ');

// The number that `text` starts with, after any blanks.
std::optional<std::uint64_t> leading_number(std::string_view text, int base = 10);

// Whether a set of signals, as a status file prints it, has `signal`. MIPS has 128 of them.
bool set_has_signal(std::string_view hex_digits, int signal);

struct TaskStatus {
  char state = '?';  // As ps prints it.
  bool blocks_signal = false;
};

// Nothing if the thread is gone.
std::optional<TaskStatus> read_task_status(NativeId id, int signal);

}  // namespace stillpoint::os
