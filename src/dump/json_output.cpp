#include "dump/json_output.hpp"

#include <algorithm>
#include <utility>

#include "os/dump_file.hpp"

namespace stillpoint {
namespace {

// The first is no shorter, so a finished file leaves nothing of an earlier ending behind.
constexpr std::string_view kCompleteEnding = ",\"truncated\":false}\n";
constexpr std::string_view kTruncatedEnding = ",\"truncated\":true}\n";

constexpr std::size_t kFlushBytes = 4 << 10;

// The length of the character that `text` begins with, or zero if it is not well-formed UTF-8.
std::size_t character_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  const std::size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc2 || first > 0xf4 || text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and what lies beyond Unicode.
  unsigned low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  unsigned high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  for (std::size_t i = 1; i < length; ++i, low = 0x80, high = 0xbf) {
    const auto next = static_cast<unsigned char>(text[i]);
    if (next < low || next > high) return 0;
  }
  return length;
}

}  // namespace

JsonOutput::JsonOutput(std::span<char, kFileBufferBytes> buffer, int file)
    : buffer_(buffer), file_(file), file_position_(os::rewritable_position(file)) {
  static_assert(kFlushBytes + 2 * kMaxStringBytes + 1024 < kFileBufferBytes);
}

JsonOutput& JsonOutput::operator<<(std::string_view text) {
  is_full_ |= text.size() > buffer_.size() - size_;
  if (is_full_) return *this;
  std::ranges::copy(text, buffer_.data() + size_);
  size_ += text.size();
  return *this;
}

JsonOutput& JsonOutput::operator<<(Quoted string) {
  constexpr char kDigits[] = "0123456789abcdef";
  const std::size_t limit = size_ + kMaxStringBytes;
  *this << "\"";
  for (std::string_view rest = string.text; !rest.empty() && size_ < limit && !is_full_;) {
    const std::size_t length = character_length(rest);
    const auto first = static_cast<unsigned char>(rest[0]);
    if (length == 0) {
      *this << "\\ufffd";
    } else if (first < ' ') {
      formatted("\\u00", kDigits[first >> 4], kDigits[first & 15]);
    } else {
      *this << (first == '"' || first == '\\' ? "\\" : "")
            << std::string_view(rest.begin(), rest.begin() + length);
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return *this << "\"";
}

void JsonOutput::mark(std::string_view closers) {
  is_full_ |= closers.size() + kCompleteEnding.size() + 1 > buffer_.size() - size_;
  if (is_full_) return;
  marked_size_ = size_;
  closers_ = closers;
  // The first mark is flushed at once, so that a nearly full disk still gets a document.
  if (size_ >= kFlushBytes || (file_position_ && !file_closers_)) flush();
}

void JsonOutput::flush() {
  if (file_ >= 0 && !is_full_) is_full_ = !write_file(kTruncatedEnding);
}

// Puts the ending after the last mark, which left room for it and for a null.
void JsonOutput::close(std::string_view ending) {
  size_ = marked_size_;
  is_full_ = false;
  if (closers_) *this << *closers_ << ending;
}

// Writes what has been marked. A stream gets its ending only from finish().
bool JsonOutput::write_file(std::string_view ending) {
  if (file_failed_ || !closers_) return false;
  if (file_position_) close(ending);
  const std::string_view text(buffer_.data(), std::exchange(size_, 0));
  const std::size_t kept = std::exchange(marked_size_, 0);
  if (!file_position_) {
    file_failed_ = !os::write_all(file_, text);
    return !file_failed_;
  }
  if (os::write_at(file_, *file_position_, text)) {
    *file_position_ += kept;
    file_closers_ = closers_;
    return true;
  }

  // The last ending is put back, in space that the file already had.
  file_failed_ = true;
  TextWriter tail(buffer_);
  if (file_closers_) tail << *file_closers_ << kTruncatedEnding;
  if (!os::write_at(file_, *file_position_, tail.text())) file_closers_.reset();
  os::cut_at(file_, *file_position_ + tail.text().size());
  return false;
}

DumpStatus JsonOutput::finish() {
  const DumpStatus status = is_full_ ? DumpStatus::kTruncated : DumpStatus::kComplete;
  const std::string_view ending = is_full_ ? kTruncatedEnding : kCompleteEnding;
  if (file_position_) {
    if (write_file(ending)) return status;
    return file_closers_ ? DumpStatus::kTruncated : DumpStatus::kFailed;
  }

  close(ending);
  if (!buffer_.empty()) buffer_[size_] = '\0';
  return closers_ && (file_ < 0 || write_file({})) ? status : DumpStatus::kFailed;
}

}  // namespace stillpoint
