// Switches on what the environment asks for: the recording, snapshots and sampling. With none of
// them, nothing here runs or takes memory.
#pragma once

#include "collect/client.hpp"
#include "inspect/sampler.hpp"

namespace stillpoint::inspect {

// Once, with the heap lock held, just after the collector has started.
void start(gc::Client& client);

// On a thread of the program. Zero, or an errno number.
int write_snapshot(const char* path);

// Null unless allocations are sampled. The slow paths of allocation then go through it.
extern constinit Sampler* sampler;

}  // namespace stillpoint::inspect
