// A snapshot's allocation samples, for other tools.
#pragma once

#include <ostream>

#include "analysis/snapshot.hpp"

namespace stillpoint::command {

// All three throw if allocations were not sampled.

// A heap profile for pprof: gzipped profile.proto, with names and lines resolved.
void write_pprof(const analysis::Snapshot& snapshot, std::ostream& out);
// A line of calls and bytes for each stack, as flame graph tools read it.
void write_folded_live(const analysis::Snapshot& snapshot, std::ostream& out);
void write_folded_allocated(const analysis::Snapshot& snapshot, std::ostream& out);

}  // namespace stillpoint::command
