// Pebble's values. Each is one word, and its low two bits give its type.
#pragma once

#include <cstdint>
#include <string>

namespace pebble {

using Value = std::uintptr_t;

// x1: an integer. 10: a string. 00: a pair, or nil, which is the only false value.
inline constexpr Value kNil = 0;
inline constexpr Value kIntegerBit = 1;
inline constexpr Value kStringTag = 2;
inline constexpr Value kTagMask = 3;

struct Pair {
  Value first;
  Value rest;
};

constexpr bool is_integer(Value value) { return (value & kIntegerBit) != 0; }
constexpr Value from_integer(std::intptr_t number) { return static_cast<Value>(number) << 1 | 1; }
constexpr std::intptr_t to_integer(Value value) { return static_cast<std::intptr_t>(value) >> 1; }

constexpr bool is_pair(Value value) { return value != kNil && (value & kTagMask) == 0; }
inline Pair& to_pair(Value value) { return *reinterpret_cast<Pair*>(value); }

// Strings are constants: `text` lasts as long as the program.
inline Value from_string(const std::string& text) {
  return reinterpret_cast<Value>(&text) | kStringTag;
}
inline const std::string& to_string(Value value) {
  return *reinterpret_cast<const std::string*>(value - kStringTag);
}

}  // namespace pebble
