// Writes the graph of live objects to a file. It holds addresses and sizes, and no other contents.
#pragma once

#include <chrono>

#include "collect/client.hpp"
#include "inspect/format.hpp"
#include "inspect/sampler.hpp"

namespace stillpoint::inspect {

struct SnapshotSource {
  gc::Client* client = nullptr;
  const Sampler* sampler = nullptr;       // May be null.
  std::chrono::nanoseconds heap_start{};  // It tells one heap's snapshots from another's.
};

// Zero, or an errno number: EDEADLK under the heap lock, and EAGAIN if a thread cannot be stopped.
// An occasion that runs hooks needs a thread of the program, inside a call.
int write_snapshot(const char* path, Occasion occasion, const SnapshotSource& source);

}  // namespace stillpoint::inspect
