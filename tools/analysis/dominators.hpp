// A node dominates another if every path from the top to the other passes through it.
#pragma once

#include <vector>

#include "analysis/graph.hpp"
#include "analysis/progress.hpp"

namespace stillpoint::analysis {

struct DominatorTree {
  std::vector<Node> parent;  // The nearest dominator; kNoNode for the top.
  std::vector<Node> order;   // Each node comes after its parent.
};

// Every node must be reachable from `top`. The graph is used up, to keep the peak of memory low.
DominatorTree find_dominators(Graph graph, Node top, const Progress& progress = Progress());

}  // namespace stillpoint::analysis
