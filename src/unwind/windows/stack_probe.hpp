// libgcc's stack probe is where large frames overflow. It pushes two registers, and no table
// describes it.
#pragma once

#include <stillpoint/address.hpp>

#include <algorithm>
#include <optional>
#include <string_view>

namespace stillpoint {

// How many words it has pushed at `pc`, if `pc` is in it. `read` fills an array
// from an address, and says whether it could.
std::optional<unsigned> words_of_stack_probe(Address pc, auto read) {
  constexpr bool kIsWide = sizeof(Address) == 8;
  // push cx; push ax; cmp ax, ... and then pop ax; pop cx; ret.
  constexpr std::string_view kStart = kIsWide ? "\x51\x50\x48\x3d" : "\x51\x50\x3d";
  constexpr std::string_view kEnd = "\x58\x59\xc3";
  constexpr unsigned kBytes = kIsWide ? 50 : 42;
  char bytes[kBytes];
  for (unsigned offset = 0; offset < kBytes; ++offset) {
    if (!read(pc - offset, bytes)) continue;
    const std::string_view function(bytes, sizeof bytes);
    if (!function.starts_with(kStart) || !function.ends_with(kEnd)) continue;
    return std::min({2U, offset, kBytes - 1 - offset});
  }
  return std::nullopt;
}

}  // namespace stillpoint
