// The files behind the collector's log. Nothing here calls malloc or stdio.
#pragma once

#include <optional>

namespace stillpoint::os {

inline constexpr int kStandardOutput = 1;
inline constexpr int kStandardError = 2;

// Opens for appending. Refuses in a process with raised privileges, whose environment is not its
// own.
std::optional<int> open_log(const char* path);

// Writes the system's list of this process's mappings.
void write_address_map(int descriptor);

}  // namespace stillpoint::os
