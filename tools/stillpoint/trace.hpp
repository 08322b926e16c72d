// A recording in Chrome's trace format, which Perfetto opens.
#pragma once

#include <ostream>

#include "analysis/recording.hpp"

namespace stillpoint::command {

void write_trace(const analysis::Recording& recording, std::ostream& out);

}  // namespace stillpoint::command
