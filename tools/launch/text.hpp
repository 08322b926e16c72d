// Figures, tables and progress, as people read them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stillpoint::launch {

// With at least three significant digits and no exponent: 0.00123, 1.23, 1234.
std::string figure(double value);

// "2.50x".
std::string ratio(double value);

// With control characters escaped. Names are other people's, and must not drive a terminal.
std::string printable(std::string_view text);

// Markdown that also lines up in a terminal. The first row is the heading; all columns but the
// first are aligned right.
using Table = std::vector<std::vector<std::string>>;
std::string markdown(const Table& table);

// On standard error. On a terminal each message replaces the one before.
void show_progress(const std::string& message);
void clear_progress();

}  // namespace stillpoint::launch
