// The path-based search for strongly connected components, without recursion.
#include "analysis/finalizer_cycles.hpp"

#include <algorithm>

namespace stillpoint::analysis {
namespace {

using inspect::FinalizerRule;

class CycleFinder {
 public:
  CycleFinder(const Snapshot& snapshot, const Graph& graph)
      : snapshot_(snapshot),
        graph_(graph),
        rules_(snapshot.object_count(), FinalizerRule::kUnordered),
        position_(snapshot.object_count(), kNoNode) {
    for (const auto& finalizer : snapshot.finalizers) rules_[finalizer.object] = finalizer.rule;
  }

  void search_from(Node start, const std::function<bool(Node)>& is_dying) {
    if (position_[start] == kNoNode) enter(start);
    while (!calls_.empty()) {
      auto& [node, edge] = calls_.back();
      if (edge == graph_.first_edge[node + 1]) {
        if (boundaries_.back() == position_[node]) close_component();
        calls_.pop_back();
        continue;
      }
      const Node target = graph_.targets[edge++] & ~Snapshot::kDoubtful;
      if (!is_dying(target)) continue;
      if (position_[target] == kNoNode) {
        enter(target);
      } else {
        while (boundaries_.back() > position_[target]) boundaries_.pop_back();
      }
    }
  }

  std::vector<FinalizerCycle> cycles;

 private:
  static constexpr Node kClosed = kNoNode - 1;

  void enter(Node node) {
    position_[node] = static_cast<Node>(open_.size());
    boundaries_.push_back(position_[node]);
    open_.push_back(node);
    calls_.emplace_back(node, graph_.first_edge[node]);
  }

  bool waits_for_itself(Node node) const {
    return rules_[node] == FinalizerRule::kOrdered &&
           std::ranges::any_of(graph_.targets_of(node), [&](Node target) {
             return (target & ~Snapshot::kDoubtful) == node;
           });
  }

  void close_component() {
    const std::span<const Node> members = std::span(open_).subspan(boundaries_.back());
    FinalizerCycle cycle{kNoNode, 0, members.size()};
    for (const Node member : members) {
      position_[member] = kClosed;
      cycle.bytes += snapshot_.shape_of(member).bytes;
      if (rules_[member] != FinalizerRule::kUnordered && cycle.finalizers++ == 0)
        cycle.object = member;
    }
    if (cycle.finalizers != 0 && (members.size() > 1 || waits_for_itself(cycle.object))) {
      cycles.push_back(cycle);
    }
    open_.resize(boundaries_.back());
    boundaries_.pop_back();
  }

  const Snapshot& snapshot_;
  const Graph& graph_;
  std::vector<FinalizerRule> rules_;
  std::vector<Node> position_;  // In open_.
  std::vector<Node> open_;
  std::vector<Node> boundaries_;
  std::vector<std::pair<Node, std::uint32_t>> calls_;  // Each with its next edge.
};

}  // namespace

std::vector<FinalizerCycle> find_finalizer_cycles(const Snapshot& snapshot, const Graph& graph,
                                                  const std::function<bool(Node)>& is_dying) {
  CycleFinder finder(snapshot, graph);
  for (const auto& [object, rule] : snapshot.finalizers) {
    if (rule != FinalizerRule::kUnordered && is_dying(object)) finder.search_from(object, is_dying);
  }
  std::ranges::sort(finder.cycles, std::greater(), &FinalizerCycle::bytes);
  return std::move(finder.cycles);
}

}  // namespace stillpoint::analysis
