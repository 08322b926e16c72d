// Messages that need no lock and no allocation.
#pragma once

#include <stillpoint/export.h>

#include <string_view>

namespace stillpoint {

// Both write all of `text`, preserving errno.
STILLPOINT_API void write_text(int descriptor, std::string_view text);
STILLPOINT_API void write_error(std::string_view text);

}  // namespace stillpoint
