// A dead object with an ordered finalizer waits until no such object points to it. One that can
// reach itself therefore waits for ever.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/snapshot.hpp"

namespace stillpoint::analysis {

struct FinalizerCycle {
  Node object;  // One that has such a finalizer.
  std::size_t finalizers = 0;
  std::size_t objects = 0;
  std::uint64_t bytes = 0;  // Of the cycle itself.
};

// Among the objects for which `is_dying` holds, the largest cycle first. Edges may be kDoubtful.
std::vector<FinalizerCycle> find_finalizer_cycles(const Snapshot& snapshot, const Graph& graph,
                                                  const std::function<bool(Node)>& is_dying);

}  // namespace stillpoint::analysis
