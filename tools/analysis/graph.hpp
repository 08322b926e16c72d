// A directed graph in four bytes a node and four an edge.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stillpoint::analysis {

using Node = std::uint32_t;
inline constexpr Node kNoNode = UINT32_MAX;

// Built in the order of its nodes: push a node's targets, then call end_node.
struct Graph {
  std::vector<std::uint32_t> first_edge{0};
  std::vector<Node> targets;

  Node size() const { return static_cast<Node>(first_edge.size() - 1); }
  void end_node() { first_edge.push_back(static_cast<std::uint32_t>(targets.size())); }
  std::span<const Node> targets_of(Node node) const {
    return {targets.data() + first_edge[node], targets.data() + first_edge[node + 1]};
  }
};

}  // namespace stillpoint::analysis
