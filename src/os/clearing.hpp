// Clears memory by the kilobyte.
#pragma once

#include <stillpoint/address.hpp>

#include <cstring>

#ifdef _WIN32
#include <intrin.h>
#endif

namespace stillpoint::os {

inline void clear(AddressRange memory) {
#ifdef _WIN32
  // The memset of Wine's msvcrt stores a word at a time.
  constexpr std::size_t kWorthStringInstruction = 1024;
  if (memory.size() >= kWorthStringInstruction) {
    return __stosb(pointer_to<unsigned char>(memory.begin), 0, memory.size());
  }
#endif
  std::memset(pointer_to(memory.begin), 0, memory.size());
}

}  // namespace stillpoint::os
