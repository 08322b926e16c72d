// From text to trees. Pebble is written in S-expressions, so that is all the parsing there is.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pebble {

struct Form {
  enum Kind { kInteger, kString, kName, kList };

  Kind kind = kList;
  int line = 0;
  std::intptr_t integer = 0;
  std::string text;
  std::vector<Form> items;
};

struct SourceError : std::runtime_error {
  SourceError(int line, const std::string& message)
      : std::runtime_error("line " + std::to_string(line) + ": " + message) {}
};

std::vector<Form> read(std::string_view source);

}  // namespace pebble
