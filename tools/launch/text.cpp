#include "launch/text.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "launch/process.hpp"

namespace stillpoint::launch {
namespace {

constexpr const char* kEraseLine = "\r\033[K";

std::string fixed(double value, int decimals) {
  char text[64];
  std::snprintf(text, sizeof text, "%.*f", decimals, value);
  return text;
}

}  // namespace

std::string figure(double value) {
  const double magnitude = value > 0 ? std::floor(std::log10(value)) : 2;
  return fixed(value, static_cast<int>(std::clamp(2 - magnitude, 0.0, 9.0)));
}

std::string ratio(double value) {
  return std::isfinite(value) ? fixed(value, value < 10 ? 2 : 1) + "x" : "-";
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    const bool is_wide_control =
        byte == 0xc2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (is_wide_control) byte = text[++i];
    if (byte < ' ' || byte == 0x7f || is_wide_control) {
      char escape[5];
      std::snprintf(escape, sizeof escape, "\\x%02x", byte);
      safe += escape;
    } else {
      safe += static_cast<char>(byte);
    }
  }
  return safe;
}

std::string markdown(const Table& table) {
  std::vector<std::size_t> widths(table.front().size(), 3);
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  const auto add_row = [&](std::vector<std::string> row) {
    row.resize(widths.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i].insert(i == 0 ? row[i].size() : 0, widths[i] - row[i].size(), ' ');
      text.append("| ").append(row[i]).append(" ");
    }
    text += "|\n";
  };
  std::vector<std::string> rule(widths.size());
  for (std::size_t i = 0; i < rule.size(); ++i) {
    rule[i].append(widths[i] - 1, '-').push_back(i == 0 ? '-' : ':');
  }
  add_row(table.front());
  add_row(rule);
  std::for_each(table.begin() + 1, table.end(), add_row);
  return text;
}

void show_progress(const std::string& message) {
  clear_progress();
  std::fprintf(stderr, errors_go_to_terminal() ? "%s" : "%s\n", message.c_str());
}

void clear_progress() {
  if (errors_go_to_terminal()) std::fputs(kEraseLine, stderr);
}

}  // namespace stillpoint::launch
