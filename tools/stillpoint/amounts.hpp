// Sizes, times and counts, as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stillpoint::command {

// "48 B", "1.50 MiB".
std::string size_text(std::uint64_t bytes);
// "12.0 us", "1.50 s".
std::string time_text(std::uint64_t nanoseconds);
// "1 object", "1,234 objects".
std::string count_text(std::uint64_t count, std::string_view noun);
// "4.2%", "97%".
std::string percent_text(std::uint64_t part, std::uint64_t whole);

}  // namespace stillpoint::command
