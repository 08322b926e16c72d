// What holds each object of a snapshot, and what would go with it.
//
// Roots that have one name form a holder, which is a node like any object: so a static array or a
// stack frame can retain things too. The holders' nodes follow the objects', and the top is last.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/dominators.hpp"
#include "analysis/finalizer_cycles.hpp"
#include "analysis/snapshot.hpp"

namespace stillpoint::analysis {

// The best reason that an object has to live, from the best to the worst.
enum class Hold : std::uint8_t {
  kFirm,
  kDoubtful,     // Only by way of a pointer that is probably false.
  kDying,        // Only finalizers will see it again.
  kUnexplained,  // By a hook that did not run, or not at all.
  kUnknown,
};

// For each node, a sum over the objects that it dominates.
using Weights = std::vector<std::uint64_t>;

class Retention {
 public:
  using RootNamer = std::function<std::string(const RootSource&)>;

  // Takes the snapshot's edges.
  Retention(Snapshot& snapshot, const RootNamer& name, const Progress& progress = Progress());

  Node top() const { return static_cast<Node>(tree_.parent.size() - 1); }
  bool is_object(Node node) const { return node < snapshot_.object_count(); }
  const std::string& name_of(Node holder) const {
    return names_[holder - snapshot_.object_count()];
  }
  Hold hold_of(Node node) const { return holds_[node]; }
  const Weights& retained_bytes() const { return retained_; }
  Weights weigh(const std::function<std::uint64_t(Node object)>& weight) const;

  // A short chain that is as firm as any: a holder, and then objects up to this one. Static
  // variables are preferred.
  std::vector<Node> chain_to(Node node) const;
  // For every node, the holder at the start of its chain.
  std::vector<Node> chain_starts() const;
  // The firmest pointer between two neighbours of a chain.
  Pointer pointer_between(Node source, Node target) const;
  Node holder_of(const Snapshot::Root& root) const { return holder_of_source_[root.source]; }

  Node dominator_of(Node node) const { return tree_.parent[node]; }
  void for_each_child(Node node, auto visit) const {
    for (Node child = first_child_[node]; child != kNoNode; child = next_sibling_[child])
      visit(child);
  }
  // Includes the node itself, if it is an object.
  void for_each_retained(Node node, const std::function<void(Node object)>& visit) const;

  // The places where weight gathers, the heaviest first: a table rather than the variable that
  // points to it, but the head of a list. None dominates another.
  std::vector<Node> find_retainers(const Weights& weights, std::size_t most) const;
  // The targets of the doubtful pointers on which something hangs, by what they retain.
  const std::vector<Node>& doubtful_targets() const { return doubtful_targets_; }
  const std::vector<FinalizerCycle>& finalizer_cycles() const { return finalizer_cycles_; }

 private:
  class ChainFinder;

  std::vector<inspect::RootType> add_holders(Graph& graph, const RootNamer& name);
  void drop_weak_edges(Graph& graph) const;
  Node heaviest_child(Node node, const Weights& weights) const;
  bool repeats_shape(Node above, Node below) const;
  Node focus_below(Node node, const Weights& weights) const;

  const Snapshot& snapshot_;
  std::vector<std::string> names_;
  std::vector<Node> holder_of_source_;
  std::vector<Hold> holds_;
  std::vector<Node> held_by_;  // The one before it in its chain.
  std::vector<Node> doubtful_targets_;
  std::vector<FinalizerCycle> finalizer_cycles_;
  DominatorTree tree_;
  std::vector<Node> first_child_;
  std::vector<Node> next_sibling_;
  Weights retained_;
};

}  // namespace stillpoint::analysis
