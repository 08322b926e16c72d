// Files for dumps and maps: no allocation, no cancellation point.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stillpoint::os {

inline constexpr std::size_t kMaxPathBytes = 4096;

std::uint64_t current_process_id();
// Empty if it cannot be learned.
std::string_view working_directory(std::span<char> buffer);
bool is_absolute(std::string_view path);

// The file behind a descriptor of the C library's, or a negative number.
int file_of(int descriptor);

// Empties the file, once any other process that is dumping to it has finished. On failure, minus
// the system's error number.
int create_dump_file(const char* path);
void close_file(int file);

// The present position, if earlier bytes of the file can be written again.
std::optional<std::uint64_t> rewritable_position(int file);
// These three are for such a file. A write past the limit on file size fails and raises no signal.
bool write_at(int file, std::uint64_t position, std::string_view bytes);
void cut_at(int file, std::uint64_t position);
void move_to(int file, std::uint64_t position);

bool write_all(int file, std::string_view bytes);

}  // namespace stillpoint::os
