// Reading libc's records of other threads, which may change or vanish meanwhile.
#pragma once

#include <stillpoint/address.hpp>

#include <cstring>
#include <optional>

#include "cpu/word_filter.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint::os {

// Copies whole words for as long as they can be read, and says how many bytes they were.
inline std::size_t copy_readable(AddressRange from, void* to) {
  std::size_t copied = 0;
  if (from.begin % sizeof(Address) != 0) return 0;
  visit_copy(from, [&](AddressRange piece) {
    std::memcpy(static_cast<char*>(to) + copied, pointer_to(piece.begin), piece.size());
    copied += piece.size();
  });
  return copied;
}

template <typename T = Address>
std::optional<T> try_read(Address address) {
  T value;
  const bool whole = copy_readable({address, address + sizeof value}, &value) == sizeof value;
  return whole ? std::optional(value) : std::nullopt;
}

}  // namespace stillpoint::os
