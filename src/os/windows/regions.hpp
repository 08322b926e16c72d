// Asking the system about pages, without touching them.
#pragma once

#include <stillpoint/address.hpp>

#include "os/windows/win32.hpp"

namespace stillpoint::os {

// Pages that are alike, from one that was asked about upward.
struct Region {
  explicit Region(Address address) {
    MEMORY_BASIC_INFORMATION facts;
    const LastErrorKept kept;
    if (VirtualQuery(pointer_to(address), &facts, sizeof facts) == 0) {
      range = {address, ~Address{0}};
      return;
    }
    range = AddressRange::of(facts.BaseAddress, facts.RegionSize);
    allocation = address_of(facts.AllocationBase);
    state = facts.State;
    type = facts.Type;
    protection = state == MEM_COMMIT && (facts.Protect & PAGE_GUARD) == 0 ? facts.Protect : 0;
  }

  bool is_writable() const {
    return (protection & (PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE |
                          PAGE_EXECUTE_WRITECOPY)) != 0;
  }
  bool is_readable() const {
    return is_writable() || (protection & (PAGE_READONLY | PAGE_EXECUTE_READ)) != 0;
  }

  AddressRange range;
  Address allocation = 0;  // Where the reservation or image begins.
  DWORD state = 0;         // Zero outside the process's addresses.
  DWORD protection = 0;    // Zero for a guard page too.
  DWORD type = 0;
};

// Whether `test` holds for every region that `range` touches. It stops at the first that fails.
bool all_regions(AddressRange range, auto&& test) {
  while (!range.empty()) {
    const Region region(range.begin);
    if (!test(region)) return false;
    range.begin = region.range.end;
  }
  return true;
}

}  // namespace stillpoint::os
