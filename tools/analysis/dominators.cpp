// The Semi-NCA algorithm, without recursion: Lengauer and Tarjan's semidominators, and then for
// each node a climb up the tree so far. A plain climb is quadratic on a long list whose end shares
// many objects with a root, so this one has jump pointers, and the whole takes O(edges log nodes).
//
// On a large heap the time goes to cache misses, so no step waits for two in a row if it can be
// helped. That is why there is no path compression: it chases a dozen pointers for each edge.
//
// Between the two ends, nodes go by their numbers in depth-first order.
#include "analysis/dominators.hpp"

#include <stillpoint/compiler.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace stillpoint::analysis {
namespace {

struct Search {
  std::vector<Node> number;  // By node; the other two are by number.
  std::vector<Node> node;
  std::vector<Node> parent;
};

struct Edge {
  Node target;
  std::uint32_t onward;
};

// GCC takes a function that only prefetches for one without effect, and drops the call. So each
// such function here is always inlined.
SP_ALWAYS_INLINE inline void fetch_target(const Graph& graph, const Edge* edges, Edge edge) {
  SP_PREFETCH(&graph.first_edge[edge.target + 1]);
  SP_PREFETCH(edges + edge.onward);
}

// Each step waits for memory, but only once: an edge says where its target's edges begin. The
// search asks a bitmap that fits a cache, and comes back only to edges that may lead somewhere.
Search search_depth_first(const Graph& graph, Node top, const Progress& progress) {
  struct Pending {
    Edge edge;
    Node parent;  // Its number.
  };
  constexpr std::size_t kFetchDepth = 8;

  std::vector<Edge> edges(graph.targets.size());
  std::ranges::transform(graph.targets, edges.begin(),
                         [&](Node target) { return Edge{target, graph.first_edge[target]}; });

  Search search;
  search.node.reserve(graph.size());
  search.parent.reserve(graph.size());
  std::vector<bool> seen(graph.size());
  std::vector<Pending> pending{{{top, graph.first_edge[top]}, kNoNode}};
  while (!pending.empty()) {
    if (pending.size() > kFetchDepth)
      fetch_target(graph, edges.data(), pending.end()[-kFetchDepth].edge);
    const auto [arrival, parent] = pending.back();
    pending.pop_back();
    if (seen[arrival.target]) continue;
    seen[arrival.target] = true;
    const auto number = static_cast<Node>(search.node.size());
    progress.at(Stage::kOrdering, number, graph.size());
    search.node.push_back(arrival.target);
    search.parent.push_back(parent);
    for (std::uint32_t i = graph.first_edge[arrival.target + 1]; i-- > arrival.onward;) {
      fetch_target(graph, edges.data(), edges[i]);
      if (!seen[edges[i].target]) pending.push_back({edges[i], number});
    }
  }
  edges = std::vector<Edge>();
  search.number.resize(graph.size());
  for (Node number = 0; number < graph.size(); ++number)
    search.number[search.node[number]] = number;
  return search;
}

Graph reverse(Graph graph, std::vector<Node> number, const Progress& progress) {
  Graph reversed{std::vector<std::uint32_t>(graph.size() + 1),
                 std::vector<Node>(graph.targets.size())};
  std::vector<std::uint32_t>& first = reversed.first_edge;
  for (Node& target : graph.targets) target = number[target];
  for (const Node target : graph.targets) ++first[target];
  std::partial_sum(first.begin(), first.end(), first.begin());
  for (Node source = 0; source < graph.size(); ++source) {
    progress.at(Stage::kReversing, source, graph.size());
    for (const Node target : graph.targets_of(source)) {
      reversed.targets[--first[target]] = number[source];
    }
  }
  return reversed;
}

// A value for each number, at first the number itself, which can be lowered for a whole range. A
// cell stands for kFanOut of those in the level below, and a value is the least of its cells.
class RangeMinima {
 public:
  explicit RangeMinima(Node count) {
    for (Node cells = count; cells != 0; cells /= kFanOut) levels_.emplace_back(cells + 1, kNoNode);
    std::iota(levels_[0].begin(), levels_[0].end(), Node{0});
  }

  void lower(Node begin, Node end, Node value) {
    for (auto level = levels_.begin(); begin != end; ++level, begin /= kFanOut, end /= kFanOut) {
      Node* const cells = level->data();
      for (; begin != end && begin % kFanOut != 0; ++begin) {
        cells[begin] = std::min(cells[begin], value);
      }
      for (; begin != end && end % kFanOut != 0; --end) {
        cells[end - 1] = std::min(cells[end - 1], value);
      }
    }
  }

  Node operator[](Node at) const {
    Node least = kNoNode;
    for (const std::vector<Node>& cells : levels_) {
      least = std::min(least, cells[at]);
      at /= kFanOut;
    }
    return least;
  }

  SP_ALWAYS_INLINE void fetch(Node at) const {
    constexpr std::size_t kLargeLevels = 3;
    for (const std::vector<Node>& cells : levels_ | std::views::take(kLargeLevels)) {
      SP_PREFETCH(&cells[at]);
      at /= kFanOut;
    }
  }

 private:
  static constexpr Node kFanOut = 8;

  std::vector<std::vector<Node>> levels_;
};

// From the last node to the first. An edge offers its source, or the least semidominator so far
// found among that and its ancestors. A node's descendants are the range of numbers after its own,
// so each hands its semidominator to all of them at once.
std::vector<Node> find_semidominators(const Graph& sources, const std::vector<Node>& parent,
                                      const Progress& progress) {
  constexpr std::uint32_t kFetchDistance = 16;
  const Node count = sources.size();
  RangeMinima offers(count);
  std::vector<Node> semi(count);
  std::vector<Node> descendants(count);
  for (Node w = count - 1; w > 0; --w) {
    progress.at(Stage::kDominating, count - 1 - w, count);
    Node least = w;
    for (std::uint32_t edge = sources.first_edge[w + 1]; edge-- > sources.first_edge[w];) {
      if (edge >= kFetchDistance) offers.fetch(sources.targets[edge - kFetchDistance]);
      least = std::min(least, offers[sources.targets[edge]]);
    }
    semi[w] = least;
    offers.lower(w, w + 1 + descendants[w], least);
    descendants[parent[w]] += 1 + descendants[w];
  }
  return semi;
}

// A tree that grows by leaves, in the order of their numbers. The jumps are skew-binary.
class GrowingTree {
 public:
  explicit GrowingTree(std::size_t count) {
    links_.reserve(count);
    links_.push_back({0, 0, 0});
  }

  void add_leaf(Node parent) {
    const Link& above = links_[parent];
    const Link& further = links_[above.jump];
    const bool doubles = above.depth - further.depth == further.depth - links_[further.jump].depth;
    links_.push_back({parent, doubles ? further.jump : parent, above.depth + 1});
  }

  // The first node from `v` upward whose number is at most `limit`.
  Node climb(Node v, Node limit) const {
    while (v > limit) v = links_[v].jump > limit ? links_[v].jump : links_[v].parent;
    return v;
  }

 private:
  struct Link {
    Node parent;
    Node jump;
    std::uint32_t depth;
  };

  std::vector<Link> links_;
};

}  // namespace

DominatorTree find_dominators(Graph graph, Node top, const Progress& progress) {
  Search search = search_depth_first(graph, top, progress);
  Graph sources = reverse(std::move(graph), std::move(search.number), progress);
  std::vector<Node> dominator = find_semidominators(sources, search.parent, progress);
  sources = {};
  GrowingTree growing(dominator.size());
  for (Node w = 1; w < dominator.size(); ++w) {
    dominator[w] = growing.climb(search.parent[w], dominator[w]);
    growing.add_leaf(dominator[w]);
  }
  DominatorTree tree{std::move(search.parent), std::move(search.node)};
  tree.parent[top] = kNoNode;
  for (Node w = 1; w < dominator.size(); ++w) tree.parent[tree.order[w]] = tree.order[dominator[w]];
  return tree;
}

}  // namespace stillpoint::analysis
