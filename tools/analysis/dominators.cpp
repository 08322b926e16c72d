// The Semi-NCA algorithm, without recursion: Lengauer and Tarjan's semidominators, and then for
// each node a climb up the tree so far. A plain climb is quadratic on a long list whose end shares
// many objects with a root, so this one has jump pointers, and the whole takes O(edges log nodes).
//
// Between the two ends, nodes go by their numbers in depth-first order.
#include "analysis/dominators.hpp"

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

// Each step waits for memory, so it asks a bitmap that fits a cache, and comes back only to edges
// that may still lead somewhere.
Search search_depth_first(const Graph& graph, Node top, const Progress& progress) {
  Search search{std::vector<Node>(graph.size()), {}, {}};
  search.node.reserve(graph.size());
  search.parent.reserve(graph.size());
  std::vector<bool> seen(graph.size());
  std::vector<std::pair<Node, Node>> pending{{top, kNoNode}};  // Each with its parent's number.
  while (!pending.empty()) {
    const auto [node, parent] = pending.back();
    pending.pop_back();
    if (seen[node]) continue;
    seen[node] = true;
    const auto number = static_cast<Node>(search.node.size());
    progress.at(Stage::kOrdering, number, graph.size());
    search.node.push_back(node);
    search.parent.push_back(parent);
    for (const Node target : graph.targets_of(node) | std::views::reverse) {
      if (seen[target]) continue;
      __builtin_prefetch(&graph.first_edge[target]);
      pending.emplace_back(target, number);
    }
  }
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

class Semidominators {
 public:
  explicit Semidominators(const std::vector<Node>& parent) : vertices_(parent.size()) {
    for (Node v = 1; v < parent.size(); ++v) vertices_[v] = {parent[v], v};
  }

  std::vector<Node> find(const Graph& sources, const Progress& progress) {
    const Node count = sources.size();
    std::vector<Node> semi(count);
    for (Node w = count - 1; w > 0; --w) {
      progress.at(Stage::kDominating, count - 1 - w, count);
      Node least = w;
      for (std::uint32_t edge = sources.first_edge[w + 1]; edge-- > sources.first_edge[w];) {
        fetch_ahead(sources.targets, edge, w);
        const Node v = sources.targets[edge];
        least = std::min(least, v <= w ? v : evaluate(v, w));
      }
      semi[w] = vertices_[w].least = least;
    }
    return semi;
  }

 private:
  struct Vertex {
    Node ancestor;
    Node least;  // Of the semidominators from here up to the ancestor, exclusive.
  };

  // On a graph with no locality, nearly all the time goes to cache misses on the way up. So the
  // paths of the coming edges are fetched, one step further each time that an edge gets nearer.
  void fetch_ahead(const std::vector<Node>& sources, std::uint32_t edge, Node w) const {
    constexpr std::uint32_t kSteps = 6;
    constexpr std::uint32_t kEdgesPerStep = 4;
    if (edge < kSteps * kEdgesPerStep) return;
    for (std::uint32_t steps = 0; steps < kSteps; ++steps) {
      Node v = sources[edge - (kSteps - steps) * kEdgesPerStep];
      for (std::uint32_t i = 0; i < steps && v > w; ++i) v = vertices_[v].ancestor;
      __builtin_prefetch(&vertices_[v]);
    }
  }

  // The nodes above `w` in number are linked to their parents. Compresses the path.
  Node evaluate(Node v, Node w) {
    for (Node u = v; vertices_[u].ancestor > w; u = vertices_[u].ancestor) path_.push_back(u);
    for (; !path_.empty(); path_.pop_back()) {
      Vertex& below = vertices_[path_.back()];
      const Vertex& above = vertices_[below.ancestor];
      below = {above.ancestor, std::min(below.least, above.least)};
    }
    return vertices_[v].least;
  }

  std::vector<Vertex> vertices_;
  std::vector<Node> path_;
};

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
  std::vector<Node> dominator = Semidominators(search.parent).find(sources, progress);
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
