// Reads DWARF's encodings from bytes that may be damaged.
#pragma once

#include <stillpoint/address.hpp>

#include <cstdint>
#include <cstring>

namespace stillpoint::dwarf {

// How .eh_frame writes a pointer (DW_EH_PE_*): a format, what it is relative to, and a flag.
enum PointerEncoding : std::uint8_t {
  kNativeWord = 0x00,
  kUnsignedLeb = 0x01,
  kUnsigned2 = 0x02,
  kUnsigned4 = 0x03,
  kUnsigned8 = 0x04,
  kSignedLeb = 0x09,
  kSigned2 = 0x0a,
  kSigned4 = 0x0b,
  kSigned8 = 0x0c,
  kFormatMask = 0x0f,
  kFromHere = 0x10,
  kFromData = 0x30,
  kBaseMask = 0x70,
  kIndirect = 0x80,
  kOmitted = 0xff,
};

// Never leaves its range. A read that would yields zero and fails the reader for good, so a
// parser may read a whole record and ask ok() once.
class ByteReader {
 public:
  explicit ByteReader(AddressRange bytes)
      : position_(bytes.begin), end_(bytes.begin + bytes.size()) {}

  bool ok() const { return ok_; }
  bool at_end() const { return position_ == end_; }
  Address position() const { return position_; }
  AddressRange rest() const { return {position_, end_}; }

  void fail() {
    ok_ = false;
    position_ = end_;
  }

  template <typename T>
  T read() {
    T value{};
    if (end_ - position_ < sizeof value) [[unlikely]] {
      fail();
    } else {
      std::memcpy(&value, pointer_to(position_), sizeof value);
      position_ += sizeof value;
    }
    return value;
  }
  std::uint8_t byte() { return read<std::uint8_t>(); }

  std::uint64_t unsigned_leb() { return leb<false>(); }
  std::int64_t signed_leb() { return static_cast<std::int64_t>(leb<true>()); }

  AddressRange take(std::uint64_t count) {
    if (count > end_ - position_) [[unlikely]] {
      fail();
      return rest();
    }
    position_ += count;
    return {static_cast<Address>(position_ - count), position_};
  }
  // Bytes that follow their own count.
  AddressRange block() { return take(unsigned_leb()); }

  // An indirect pointer is not followed. Zero stays zero whatever its base, as it does in libgcc.
  Address pointer(std::uint8_t encoding, Address data_base = 0) {
    const Address here = position_;
    const auto value = static_cast<Address>(number(encoding & kFormatMask));
    const unsigned base = encoding & kBaseMask;
    if (base == 0 || value == 0) return value;
    if (base == kFromHere) return here + value;
    if (base == kFromData && data_base != 0) return data_base + value;
    fail();
    return 0;
  }

 private:
  template <bool kSigned>
  std::uint64_t leb() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      value |= (part & 0x7f) << shift;
      if (part < 0x80) [[likely]] {
        if (kSigned && (part & 0x40) != 0) value |= ~std::uint64_t{0x7f} << shift;
        return value;
      }
    }
    fail();
    return 0;
  }

  std::uint64_t number(unsigned format) {
    if (format == kSigned4) [[likely]] {
      return read<std::int32_t>();
    }
    switch (format) {
      case kNativeWord:
        return read<Address>();
      case kUnsignedLeb:
        return unsigned_leb();
      case kUnsigned2:
        return read<std::uint16_t>();
      case kUnsigned4:
        return read<std::uint32_t>();
      case kUnsigned8:
      case kSigned8:
        return read<std::uint64_t>();
      case kSignedLeb:
        return signed_leb();
      case kSigned2:
        return read<std::int16_t>();
      default:
        fail();
        return 0;
    }
  }

  Address position_;
  Address end_;
  bool ok_ = true;
};

}  // namespace stillpoint::dwarf
