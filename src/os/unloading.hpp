// For a collector library that the system can unload.
#pragma once

namespace stillpoint::os {

// Gives back whatever that library still has from map_pages and reserve_pages.
void unmap_own_pages();

}  // namespace stillpoint::os
