#include "amounts.hpp"

#include <fmt/format.h>

#include <span>

#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

std::string scaled(std::uint64_t amount, double step, std::span<const char* const> units) {
  auto value = static_cast<double>(amount);
  std::size_t unit = 0;
  for (; value >= step && unit + 1 < units.size(); ++unit) value /= step;
  return (unit == 0 ? std::to_string(amount) : launch::figure(value)) + " " + units[unit];
}

}  // namespace

std::string size_text(std::uint64_t bytes) {
  return scaled(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string time_text(std::uint64_t nanoseconds) {
  return scaled(nanoseconds, 1000, std::array{"ns", "us", "ms", "s"});
}

std::string count_text(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::string percent_text(std::uint64_t part, std::uint64_t whole) {
  const double percent =
      whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

}  // namespace stillpoint::command
