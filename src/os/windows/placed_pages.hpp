// The reservations behind map_pages_at.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>

#include <algorithm>
#include <cstddef>

namespace stillpoint::os {

// Address space is reserved in aligned units of this size, and committed by the page. No call of
// the system may span two reservations.
inline constexpr std::size_t kUnitBytes = std::size_t{1} << (sizeof(Address) == 8 ? 30 : 21);

// Whether `work` succeeds on each part of `range` that lies in one unit.
bool in_each_unit(AddressRange range, auto&& work) {
  while (!range.empty()) {
    const std::size_t room = kUnitBytes - range.begin % kUnitBytes;
    const AddressRange part{range.begin, range.begin + std::min(room, range.size())};
    if (!work(part)) return false;
    range.begin = part.end;
  }
  return true;
}

// Units that touch `range` and are reserved from now on have their writes recorded.
void record_writes_in(AddressRange range);

// False if `range` does not begin in a unit. A unit is given back with its last page.
STILLPOINT_API bool unmap_placed_pages(AddressRange range);

}  // namespace stillpoint::os
