#include <stillpoint/memory.hpp>
#include <stillpoint/system.hpp>

#include <atomic>
#include <cstdint>

#include "base/check.hpp"
#include "os/windows/placed_pages.hpp"
#include "os/windows/regions.hpp"

namespace stillpoint {
namespace {

using os::kUnitBytes;
using os::Region;

constexpr std::uint64_t kAddressSpaceBytes = std::uint64_t{1} << (sizeof(Address) == 8 ? 47 : 32);
constexpr std::size_t kUnitCount = kAddressSpaceBytes / kUnitBytes;

constinit std::atomic<std::uint32_t> reserved_units[kUnitCount / 32];
// In units, so that neither looks like a pointer to the collector.
constinit std::atomic<std::size_t> first_recorded{1};
constinit std::atomic<std::size_t> last_recorded{0};

bool is_reserved(std::size_t unit) {
  return unit < kUnitCount && (reserved_units[unit / 32].load() >> unit % 32 & 1) != 0;
}

bool is_vacant(AddressRange part) {
  const std::size_t unit = part.begin / kUnitBytes;
  if (is_reserved(unit)) {
    return os::all_regions(part, [](const Region& region) { return region.state == MEM_RESERVE; });
  }
  // In a 32-bit process Wine calls much reserved that is not, so only trying will tell.
  const Region region(unit * kUnitBytes);
  return unit != 0 && (region.state == MEM_FREE || region.state == MEM_RESERVE);
}

bool reserve_unit(std::size_t unit) {
  if (is_reserved(unit)) return true;
  const bool recorded = first_recorded <= unit && unit <= last_recorded;
  if (VirtualAlloc(pointer_to(unit * kUnitBytes), kUnitBytes,
                   MEM_RESERVE | (recorded ? MEM_WRITE_WATCH : 0), PAGE_READWRITE) == nullptr) {
    return false;
  }
  reserved_units[unit / 32].fetch_or(std::uint32_t{1} << unit % 32);
  return true;
}

// A caller that slides a long range along meets each obstacle many times, so the last is tried
// first.
bool reserve_vacant(AddressRange range) {
  static constinit std::atomic<std::size_t> obstacle{0};
  const auto reserve_all = [](AddressRange wanted) {
    return os::in_each_unit(wanted, [&](AddressRange part) {
      if (is_vacant(part) && reserve_unit(part.begin / kUnitBytes)) return true;
      obstacle = part.begin / kUnitBytes;
      os::unmap_placed_pages({wanted.begin, part.begin});
      return false;
    });
  };
  const AddressRange suspect =
      range.intersection({obstacle * kUnitBytes, (obstacle + 1) * kUnitBytes - 1});
  if (!reserve_all(suspect)) return false;
  if (!suspect.empty()) os::unmap_placed_pages(suspect);
  return reserve_all(range);
}

bool commit(AddressRange range, DWORD protection) {
  return VirtualAlloc(pointer_to(range.begin), range.size(), MEM_COMMIT, protection) != nullptr;
}

bool decommit(AddressRange range) {
  return VirtualFree(pointer_to(range.begin), range.size(), MEM_DECOMMIT) != 0;
}

// Another process may take the commitment in the instant that it is free, and the pages must not
// be left inaccessible.
bool renew(AddressRange range, DWORD protection) {
  constexpr DWORD kRetryMilliseconds = 10;
  constexpr int kMostRetries = 3000;
  if (!decommit(range)) return false;
  for (int retry = 0; !commit(range, protection); ++retry) {
    SP_CHECK(retry < kMostRetries, "the system has no memory left to commit");
    Sleep(kRetryMilliseconds);
  }
  return true;
}

AddressRange largest_free_region() {
  AddressRange largest;
  os::all_regions({kUnitBytes, ~Address{0}}, [&](const Region& region) {
    if (region.state == MEM_FREE && region.range.size() > largest.size()) largest = region.range;
    return true;
  });
  return {align_up(largest.begin, kUnitBytes), align_down(largest.end, kUnitBytes)};
}

}  // namespace

std::size_t page_size() { return 4096; }

bool commit_pages(AddressRange range) {
  const os::LastErrorKept kept;
  return commit(range, PAGE_READWRITE);
}

Placement map_pages_at(AddressRange range, PageAccess access) {
  const os::LastErrorKept kept;
  if (!reserve_vacant(range)) return Placement::kOccupied;
  const DWORD protection =
      access == PageAccess::kReadWriteExecute ? PAGE_EXECUTE_READWRITE : PAGE_READWRITE;
  if (os::in_each_unit(range, [&](AddressRange part) { return commit(part, protection); })) {
    return Placement::kMapped;
  }
  os::unmap_placed_pages(range);
  return Placement::kNoMemory;
}

// The system hands out the lowest addresses that fit, and loads modules near the top.
AddressRange find_vacant_range(std::size_t bytes) {
  if constexpr (sizeof(Address) == 4) {
    // There is no room for chance, and fewer integers look like high addresses.
    if (void* top =
            VirtualAlloc(nullptr, bytes + kUnitBytes, MEM_RESERVE | MEM_TOP_DOWN, PAGE_NOACCESS)) {
      VirtualFree(top, 0, MEM_RELEASE);
      return AddressRange::of(pointer_to(align_up(address_of(top), kUnitBytes)), bytes);
    }
  }
  const AddressRange free = largest_free_region();
  const std::size_t rounded = align_up(bytes, kUnitBytes);
  if (rounded >= free.size()) return {free.begin, free.begin + std::min(bytes, free.size())};
  const std::size_t quarter = (free.size() - rounded) / kUnitBytes / 4;
  const std::uint64_t seed = address_of(&bytes) ^ monotonic_time().count();
  const std::size_t random = (seed * 0x9e3779b97f4a7c15ULL) >> 32;
  const Address begin = free.begin + (quarter + random % (quarter + 1)) * kUnitBytes;
  return {begin, begin + bytes};
}

// MEM_RESET would leave the contents to chance, and is refused where writes are recorded.
bool discard_pages(AddressRange range) {
  const os::LastErrorKept kept;
  return os::all_regions(range, [&](const Region& region) {
    return region.is_writable() && renew(region.range.intersection(range), region.protection);
  });
}

void trim_pages(AddressRange range) {
  const os::LastErrorKept kept;
  os::in_each_unit(range, [](AddressRange part) {
    VirtualAlloc(pointer_to(part.begin), part.size(), MEM_RESET, PAGE_NOACCESS);
    VirtualUnlock(pointer_to(part.begin), part.size());  // Takes them out of the working set.
    return true;
  });
}

// Large pages need a privilege, and can be neither committed bit by bit nor watched.
void prefer_huge_pages(AddressRange) {}

void os::record_writes_in(AddressRange range) {
  first_recorded = range.begin / kUnitBytes;
  last_recorded = (range.end - 1) / kUnitBytes;
}

bool os::unmap_placed_pages(AddressRange range) {
  if (!is_reserved(range.begin / kUnitBytes)) return false;
  return in_each_unit(range, [](AddressRange part) {
    const std::size_t unit = part.begin / kUnitBytes;
    if (!is_reserved(unit)) return true;
    decommit(part);
    const Region whole(unit * kUnitBytes);
    if (whole.state == MEM_RESERVE && whole.range.size() == kUnitBytes) {
      reserved_units[unit / 32].fetch_and(~(std::uint32_t{1} << unit % 32));
      VirtualFree(pointer_to(whole.range.begin), 0, MEM_RELEASE);
    }
    return true;
  });
}

}  // namespace stillpoint
