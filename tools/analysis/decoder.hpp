// Reads the numbers and texts of a file that may be cut short, damaged or something else entirely.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace stillpoint::analysis {

// The message follows a file's name: "is truncated: ...".
struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes, std::size_t position = 0)
      : bytes_(bytes), position_(position) {}

  // Throws unless the magic is next, and then a version that this release knows.
  void expect_header(std::string_view magic, std::uint64_t newest_version);

  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      if (position_ == bytes_.size()) run_out();
      const auto byte = static_cast<unsigned char>(bytes_[position_++]);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    refuse("a number");
  }
  // `what` names it in the complaint.
  std::uint64_t number_below(std::uint64_t limit, const char* what) {
    const std::uint64_t value = number();
    if (value >= limit) refuse(what);
    return value;
  }
  template <typename Enum>
  Enum choice(Enum last, const char* what) {
    return static_cast<Enum>(number_below(static_cast<std::uint64_t>(last) + 1, what));
  }
  // False at the end of a list.
  bool has_item() { return number_below(2, "a list") == 1; }
  std::string_view text() { return take(number()); }
  std::string_view take(std::uint64_t count);

  std::size_t position() const { return position_; }
  std::size_t remaining() const { return bytes_.size() - position_; }

  [[noreturn]] void refuse(const char* what) const;

 private:
  [[noreturn]] void run_out() const;

  std::string_view bytes_;
  std::size_t position_;
};

}  // namespace stillpoint::analysis
