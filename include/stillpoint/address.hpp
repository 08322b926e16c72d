// Addresses as numbers, and ranges of them.
#pragma once

#include <stillpoint/compiler.h>

#include <cstddef>
#include <cstdint>

namespace stillpoint {

using Address = std::uintptr_t;

inline Address address_of(const volatile void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

template <typename T = void>
T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);
}

// `alignment` is a power of two.
constexpr Address align_down(Address value, std::size_t alignment) {
  return value & ~Address{alignment - 1};
}
constexpr Address align_up(Address value, std::size_t alignment) {
  return align_down(value + alignment - 1, alignment);
}

// The bytes from `begin` up to, but not including, `end`.
struct AddressRange {
  Address begin = 0;
  Address end = 0;

  static AddressRange of(const void* start, std::size_t bytes) {
    return {address_of(start), address_of(start) + bytes};
  }

  constexpr bool empty() const { return begin >= end; }
  constexpr std::size_t size() const { return empty() ? 0 : end - begin; }
  constexpr bool contains(Address address) const { return begin <= address && address < end; }
  constexpr bool contains(AddressRange other) const {
    return begin <= other.begin && other.end <= end;
  }
  constexpr AddressRange intersection(AddressRange other) const {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }
  // The aligned words that lie wholly inside.
  constexpr AddressRange whole_words() const {
    return {align_up(begin, sizeof(Address)), align_down(end, sizeof(Address))};
  }

  friend constexpr bool operator==(AddressRange, AddressRange) = default;
};

}  // namespace stillpoint
