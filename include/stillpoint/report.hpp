// Messages that need no lock and no allocation.
#pragma once

#include <stillpoint/export.h>

#include <string_view>

namespace stillpoint {

// Writes all of `text` to standard error, preserving errno.
STILLPOINT_API void write_error(std::string_view text);

}  // namespace stillpoint
