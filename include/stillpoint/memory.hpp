// Pages straight from the system. Nothing here takes a lock or calls malloc, so all of it may
// be used in a signal handler or a stopped world. Sizes are rounded up to whole pages.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>

#include <cstddef>

namespace stillpoint {

enum class PageAccess : unsigned char { kReadWrite, kReadWriteExecute };

STILLPOINT_API std::size_t page_size();

// Zeroed, writable pages anywhere, or null.
STILLPOINT_API void* map_pages(std::size_t bytes);

// Resizes what map_pages returned, moving it if need be. Null leaves the old pages as they were.
STILLPOINT_API void* remap_pages(void* pages, std::size_t old_bytes, std::size_t new_bytes);

STILLPOINT_API void unmap_pages(void* pages, std::size_t bytes);

// Address space that nothing else will get, or null. It costs no memory, and may be touched only
// where it has been committed. unmap_pages releases it.
STILLPOINT_API void* reserve_pages(std::size_t bytes);
STILLPOINT_API bool commit_pages(AddressRange range);

enum class Placement : unsigned char { kMapped, kOccupied, kNoMemory };

// Maps zeroed pages exactly at `range`, never over another mapping.
STILLPOINT_API Placement map_pages_at(AddressRange range,
                                      PageAccess access = PageAccess::kReadWrite);

// A stretch of at most `bytes`, high and at random, that nothing occupies now and that the
// system is unlikely to hand out. It is not reserved, so it counts against no limit.
STILLPOINT_API AddressRange find_vacant_range(std::size_t bytes);

// Gives the memory behind `range` back. True if the pages now read as zero.
STILLPOINT_API bool discard_pages(AddressRange range);
// The same for pages that other threads may be reading. Until it is written, each may keep its
// contents or turn to zero.
STILLPOINT_API void trim_pages(AddressRange range);

// Asks the system about each page, so it never faults.
STILLPOINT_API bool can_read(AddressRange range);

STILLPOINT_API void prefer_huge_pages(AddressRange range);

}  // namespace stillpoint
