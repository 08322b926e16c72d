// JSON that is valid wherever it has to stop.
//
// The writer marks the points at which the document could end, and says what would close it there.
// When space runs out, the text goes back to the last such point that leaves room for that ending.
// A file gets the ending after every flush, and has it overwritten by the next, so it is whole
// even if the process is killed meanwhile.
#pragma once

#include <stillpoint/dump.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/text_writer.hpp"

namespace stillpoint {

// Any bytes, written as a JSON string. What is not UTF-8 becomes U+FFFD.
struct Quoted {
  std::string_view text;
};

// Written as a string, since JSON's numbers lose bits.
struct QuotedHex {
  std::uint64_t value;
};

class JsonOutput {
 public:
  // Longer strings are cut, so that what lies between two marks always fits a file's buffer.
  static constexpr std::size_t kMaxStringBytes = 4200;
  static constexpr std::size_t kFileBufferBytes = 14 << 10;

  explicit JsonOutput(std::span<char> buffer) : buffer_(buffer) {}
  JsonOutput(std::span<char, kFileBufferBytes> buffer, int file);

  JsonOutput& operator<<(std::string_view text);
  JsonOutput& operator<<(const char* text) { return *this << std::string_view(text); }
  JsonOutput& operator<<(bool value) { return *this << (value ? "true" : "false"); }
  JsonOutput& operator<<(std::integral auto number) { return formatted(number); }
  JsonOutput& operator<<(QuotedHex number) { return formatted('"', Hex{number.value}, '"'); }
  JsonOutput& operator<<(Quoted string);

  // `closers` would bring the text back into the outermost object. It must outlive this.
  void mark(std::string_view closers);
  // Writes out a file. Only straight after a mark.
  void flush();
  bool is_full() const { return is_full_; }

  // Closes the outermost object from the last mark, with a member that says if anything was lost.
  DumpStatus finish();

 private:
  JsonOutput& formatted(auto... parts) {
    char text[32];
    TextWriter writer(text);
    return *this << (writer << ... << parts).text();
  }
  void close(std::string_view ending);
  bool write_file(std::string_view ending);

  std::span<char> buffer_;
  std::size_t size_ = 0;
  std::size_t marked_size_ = 0;
  std::optional<std::string_view> closers_;  // Those of the last mark.
  bool is_full_ = false;

  int file_ = -1;
  bool file_failed_ = false;
  std::optional<std::uint64_t> file_position_;  // Of the buffer's first byte, if we may go back.
  std::optional<std::string_view> file_closers_;
};

}  // namespace stillpoint
