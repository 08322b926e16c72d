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

// The number that follows `key`, such as "SigBlk:", in a thread's status file.
std::optional<std::uint64_t> task_status_number(NativeId id, std::string_view key, int base);

}  // namespace stillpoint::os
