#include "analysis/retention.hpp"

#include <stillpoint/compiler.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace stillpoint::analysis {
namespace {

using inspect::RootType;

constexpr Node kDoubtful = Snapshot::kDoubtful;
constexpr std::size_t kFetchDistance = 8;
constexpr std::uint64_t kNegligibleDivisor = 200;

}  // namespace

// Searches breadth first, once for each kind of hold.
class Retention::ChainFinder {
 public:
  ChainFinder(Retention& retention, Graph& graph, const Progress& progress)
      : out_(retention), graph_(graph), progress_(progress) {
    const std::size_t nodes = graph.size() + 2;  // With the last holder and the top.
    out_.holds_.assign(nodes, Hold::kUnknown);
    out_.held_by_.assign(nodes, kNoNode);
    queue_.reserve(nodes);
  }

  void find(const std::vector<RootType>& holder_types) {
    const auto spread_from = [&](Hold hold, auto is_wanted) {
      for (Node i = 0; i < holder_types.size(); ++i) {
        if (is_wanted(holder_types[i])) reach(out_.snapshot_.object_count() + i, kNoNode, hold);
      }
      spread(hold);
    };
    spread_from(Hold::kFirm, [](RootType type) { return type == RootType::kStatic; });
    spread_from(Hold::kFirm, [](RootType type) {
      return type != RootType::kRegister && type != RootType::kDying;
    });
    spread_from(Hold::kFirm, [](RootType type) { return type == RootType::kRegister; });
    for (const auto& [source, target] : doubtful_edges_) {
      if (reach(target, source, Hold::kDoubtful)) out_.doubtful_targets_.push_back(target);
    }
    spread(Hold::kDoubtful);
    spread_from(Hold::kDying, [](RootType type) { return type == RootType::kDying; });
    adopt_the_rest();
  }

 private:
  bool is_reached(Node node) const { return out_.holds_[node] != Hold::kUnknown; }

  bool reach(Node node, Node source, Hold hold) {
    if (is_reached(node)) return false;
    out_.holds_[node] = hold;
    out_.held_by_[node] = source;
    queue_.push_back(node);
    return true;
  }

  void spread(Hold hold) {
    for (; next_ < queue_.size(); ++next_) {
      progress_.at(Stage::kFindingChains, next_, graph_.size());
      const Node source = queue_[next_];
      if (next_ + 2 * kFetchDistance < queue_.size()) {
        SP_PREFETCH(&graph_.first_edge[queue_[next_ + 2 * kFetchDistance]]);
        SP_PREFETCH(graph_.targets_of(queue_[next_ + kFetchDistance]).data());
      }
      for (const Node edge : graph_.targets_of(source)) {
        const Node target = edge & ~kDoubtful;
        if (edge == target || hold != Hold::kFirm) {
          reach(target, source, hold);
        } else if (!is_reached(target)) {
          doubtful_edges_.emplace_back(source, target);
        }
      }
    }
  }

  // One more holder takes those that nothing points to, and then one object of each cycle.
  void adopt_the_rest() {
    const Node objects = out_.snapshot_.object_count();
    const Node holder = graph_.size();
    out_.holds_[holder] = Hold::kUnexplained;
    out_.names_.emplace_back(
        "no visible root: a hook holds it, or it died after the last collection");
    std::vector<bool> pointed_to(objects);
    for (Node source = 0; source < objects; ++source) {
      if (is_reached(source)) continue;
      for (const Node edge : graph_.targets_of(source)) pointed_to[edge & ~kDoubtful] = true;
    }
    for (const bool takes_any : {false, true}) {
      for (Node object = 0; object < objects; ++object) {
        if ((takes_any || !pointed_to[object]) && reach(object, holder, Hold::kUnexplained)) {
          graph_.targets.push_back(object);
          spread(Hold::kUnexplained);
        }
      }
    }
    graph_.end_node();
  }

  Retention& out_;
  Graph& graph_;
  const Progress& progress_;
  std::vector<Node> queue_;
  std::size_t next_ = 0;
  std::vector<std::pair<Node, Node>> doubtful_edges_;
};

Retention::Retention(Snapshot& snapshot, const RootNamer& name, const Progress& progress)
    : snapshot_(snapshot) {
  Graph graph = snapshot.take_edges();
  const std::vector<RootType> holder_types = add_holders(graph, name);
  ChainFinder(*this, graph, progress).find(holder_types);
  finalizer_cycles_ = find_finalizer_cycles(
      snapshot, graph, [&](Node node) { return holds_[node] == Hold::kDying; });
  drop_weak_edges(graph);

  const Node top = graph.size();
  holds_[top] = Hold::kFirm;
  for (Node holder = snapshot.object_count(); holder < top; ++holder)
    graph.targets.push_back(holder);
  graph.end_node();
  tree_ = find_dominators(std::move(graph), top, progress);

  first_child_.assign(top + 1, kNoNode);
  next_sibling_.assign(top + 1, kNoNode);
  for (Node node = top; node-- > 0;) {
    progress.at(Stage::kSumming, top - 1 - node, top);
    next_sibling_[node] = std::exchange(first_child_[tree_.parent[node]], node);
  }
  retained_ = weigh([&](Node object) { return snapshot_.shape_of(object).bytes; });
  std::ranges::sort(doubtful_targets_, std::greater(),
                    [&](Node target) { return retained_[target]; });
}

// Returns the type of each.
std::vector<RootType> Retention::add_holders(Graph& graph, const RootNamer& name) {
  std::vector<RootType> types;
  std::unordered_map<std::string, Node> by_name;
  for (const RootSource& source : snapshot_.root_sources) {
    const auto [entry, is_new] = by_name.try_emplace(name(source), graph.size() + types.size());
    if (is_new) {
      names_.push_back(entry->first);
      types.push_back(source.type);
    }
    holder_of_source_.push_back(entry->second);
  }
  std::vector<std::vector<Node>> held(types.size());
  for (const Snapshot::Root& root : snapshot_.roots) {
    const bool doubtful = snapshot_.is_doubtful({root.target, root.depth}, true);
    held[holder_of(root) - graph.size()].push_back(root.target | (doubtful ? kDoubtful : 0));
  }
  for (const std::vector<Node>& targets : held) {
    graph.targets.insert(graph.targets.end(), targets.begin(), targets.end());
    graph.end_node();
  }
  return types;
}

// What is dead or may be must not share in holding what is not, or it would hide the real holder.
void Retention::drop_weak_edges(Graph& graph) const {
  std::uint32_t kept = 0;
  for (Node source = 0; source < graph.size(); ++source) {
    const Hold hold = holds_[source];
    for (const Node edge : graph.targets_of(source)) {
      const Node target = edge & ~kDoubtful;
      if (hold < Hold::kDying || holds_[target] == hold) graph.targets[kept++] = target;
    }
    graph.first_edge[source] = kept;  // For now, where its edges end.
  }
  std::shift_right(graph.first_edge.begin(), graph.first_edge.end(), 1);
  graph.first_edge.front() = 0;
  graph.targets.resize(kept);
}

Weights Retention::weigh(const std::function<std::uint64_t(Node)>& weight) const {
  Weights weights(tree_.parent.size());
  for (Node object = 0; is_object(object); ++object) weights[object] = weight(object);
  for (std::size_t i = tree_.order.size(); --i > 0;) {
    weights[tree_.parent[tree_.order[i]]] += weights[tree_.order[i]];
  }
  return weights;
}

std::vector<Node> Retention::chain_to(Node node) const {
  std::vector<Node> chain;
  for (; node != kNoNode; node = held_by_[node]) chain.push_back(node);
  std::ranges::reverse(chain);
  return chain;
}

std::vector<Node> Retention::chain_starts() const {
  std::vector<Node> starts(held_by_.size(), kNoNode);
  for (Node node = 0; node < starts.size(); ++node) {
    Node known = node;
    while (starts[known] == kNoNode && held_by_[known] != kNoNode) known = held_by_[known];
    if (starts[known] == kNoNode) starts[known] = known;
    for (Node at = node; at != known; at = held_by_[at]) starts[at] = starts[known];
  }
  return starts;
}

Pointer Retention::pointer_between(Node source, Node target) const {
  std::optional<Pointer> best;
  const auto consider = [&](Node, const Pointer& pointer) {
    if (pointer.target != target) return;
    if (!best || snapshot_.is_doubtful(*best, !is_object(source))) best = pointer;
  };
  if (is_object(source)) {
    snapshot_.for_each_pointer(source, source + 1, consider);
  } else {
    for (const Snapshot::Root& root : snapshot_.roots) {
      if (holder_of(root) == source) consider(source, {root.target, root.depth});
    }
  }
  return best.value_or(Pointer{target});
}

void Retention::for_each_retained(Node node, const std::function<void(Node)>& visit) const {
  for (Node at = node;;) {
    if (is_object(at)) visit(at);
    if (first_child_[at] != kNoNode) {
      at = first_child_[at];
      continue;
    }
    while (at != node && next_sibling_[at] == kNoNode) at = tree_.parent[at];
    if (at == node) return;
    at = next_sibling_[at];
  }
}

Node Retention::heaviest_child(Node node, const Weights& weights) const {
  Node heaviest = kNoNode;
  for_each_child(node, [&](Node child) {
    if (heaviest == kNoNode || weights[child] > weights[heaviest]) heaviest = child;
  });
  return heaviest;
}

bool Retention::repeats_shape(Node above, Node below) const {
  return is_object(above) && is_object(below) &&
         snapshot_.shape_of(above) == snapshot_.shape_of(below);
}

// Goes down while one child has most of the weight. If that ends in the middle of a list or a
// tree, whose links may have one other object between them, it goes back to the first link.
Node Retention::focus_below(Node node, const Weights& weights) const {
  Node focus = node;
  Node child = heaviest_child(focus, weights);
  for (; child != kNoNode && weights[child] > weights[node] / 2;
       child = heaviest_child(focus, weights)) {
    focus = child;
  }
  if (child == kNoNode || weights[child] < weights[focus] / 4 ||
      !(repeats_shape(focus, child) || repeats_shape(focus, heaviest_child(child, weights)))) {
    return focus;
  }
  for (Node above = focus, gap = 0; above != node && gap < 2;) {
    above = tree_.parent[above];
    gap = repeats_shape(above, focus) ? 0 : gap + 1;
    if (gap == 0) focus = above;
  }
  return focus;
}

std::vector<Node> Retention::find_retainers(const Weights& weights, std::size_t most) const {
  std::vector<Node> found;
  std::vector<Node> candidates;
  const auto offer_children = [&](Node node, Node except) {
    for_each_child(node, [&](Node child) {
      if (child != except && weights[child] > weights[top()] / kNegligibleDivisor) {
        candidates.push_back(child);
      }
    });
  };
  offer_children(top(), kNoNode);
  while (!candidates.empty()) {
    const Node node = candidates.back();
    candidates.pop_back();
    found.push_back(focus_below(node, weights));
    for (Node below = found.back(); below != node; below = tree_.parent[below]) {
      offer_children(tree_.parent[below], below);
    }
  }
  std::ranges::sort(found, std::greater(), [&](Node node) { return weights[node]; });
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace stillpoint::analysis
