// Formats text without locks or allocation, so it works in a signal handler or a stopped world.
#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace stillpoint {

// Written as 0x followed by hexadecimal digits.
struct Hex {
  std::uint64_t value;
};

// Appends to a caller's buffer and keeps it null-terminated. What does not fit is dropped.
class TextWriter {
 public:
  explicit TextWriter(std::span<char> buffer) : buffer_(buffer) { buffer_[0] = '\0'; }

  TextWriter& operator<<(std::string_view text) {
    const std::size_t count = std::min(text.size(), buffer_.size() - 1 - size_);
    std::copy_n(text.data(), count, buffer_.data() + size_);
    size_ += count;
    buffer_[size_] = '\0';
    truncated_ |= count < text.size();
    return *this;
  }
  TextWriter& operator<<(const char* text) { return *this << std::string_view(text); }
  TextWriter& operator<<(char letter) { return *this << std::string_view(&letter, 1); }
  TextWriter& operator<<(std::integral auto number) { return append_number(+number, 10); }
  TextWriter& operator<<(Hex number) { return (*this << "0x").append_number(number.value, 16); }
  TextWriter& operator<<(const void* pointer) {
    return *this << Hex{reinterpret_cast<std::uintptr_t>(pointer)};
  }

  std::string_view text() const { return {buffer_.data(), size_}; }
  bool truncated() const { return truncated_; }

 private:
  TextWriter& append_number(std::integral auto number, int base) {
    char digits[24];
    const char* end = std::to_chars(digits, digits + sizeof digits, number, base).ptr;
    return *this << std::string_view(digits, std::min<std::size_t>(end - digits, sizeof digits));
  }

  std::span<char> buffer_;
  std::size_t size_ = 0;
  bool truncated_ = false;
};

}  // namespace stillpoint
