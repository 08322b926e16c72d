// A marker that reads an untouched page gets the system's shared page of zeros, and the first write
// to that one interrupts every CPU. So memory that markers will read is written to first.
#pragma once

#include <stillpoint/address.hpp>

#include <cstddef>

namespace stillpoint::gc {

inline constexpr std::size_t kSmallestPageBytes = 4096;

// `zeros` is the caller's alone.
inline void touch_pages(AddressRange zeros) {
  for (Address at = zeros.begin; at < zeros.end;
       at = align_down(at, kSmallestPageBytes) + kSmallestPageBytes) {
    *pointer_to<volatile char>(at) = 0;
  }
}

}  // namespace stillpoint::gc
