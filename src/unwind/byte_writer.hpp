// Writes DWARF's encodings.
#pragma once

#include <stillpoint/address.hpp>

#include <cstdint>
#include <cstring>
#include <span>

namespace stillpoint::dwarf {

// Once its buffer is full it only counts, which is how a caller learns how much room to provide.
class ByteWriter {
 public:
  explicit ByteWriter(std::span<std::uint8_t> buffer) : buffer_(buffer) {}

  std::size_t size() const { return size_; }

  template <typename T>
  void write(T value) {
    patch(size_, value);
    size_ += sizeof value;
  }
  template <typename T>
  void patch(std::size_t offset, T value) {
    if (offset + sizeof value <= buffer_.size())
      std::memcpy(&buffer_[offset], &value, sizeof value);
  }
  void byte(unsigned value) { write(static_cast<std::uint8_t>(value)); }

  void bytes(AddressRange source) {
    if (size_ + source.size() <= buffer_.size() && !source.empty()) {
      std::memcpy(&buffer_[size_], pointer_to(source.begin), source.size());
    }
    size_ += source.size();
  }

  void unsigned_leb(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) byte(value | 0x80);
    byte(value);
  }
  void signed_leb(std::int64_t value) {
    for (; value < -0x40 || value >= 0x40; value >>= 7) byte(value | 0x80);
    byte(value & 0x7f);
  }

 private:
  std::span<std::uint8_t> buffer_;
  std::size_t size_ = 0;
};

}  // namespace stillpoint::dwarf
