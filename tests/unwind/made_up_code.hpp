// Ranges to register, with no code in them.
#pragma once

#include <stillpoint/code_map.hpp>

namespace stillpoint::testing {

inline constexpr Address kBase = Address{1} << (sizeof(Address) == 8 ? 40 : 29);

inline CodeStatus add(AddressRange range) {
  return register_code({.range = range, .name = "f", .user_data = pointer_to(~range.begin)});
}

}  // namespace stillpoint::testing
