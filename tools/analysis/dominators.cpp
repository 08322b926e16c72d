// Lengauer and Tarjan's algorithm with path compression, in O(edges log nodes) and without
// recursion. Semi-NCA would need an array less, but is quadratic on a long list whose end shares
// many objects with a root.
//
// Between the two ends, nodes go by their numbers in depth-first order.
#include "analysis/dominators.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace stillpoint::analysis {
namespace {

struct Search {
  std::vector<Node> number;  // By node; the other two are by number.
  std::vector<Node> node;
  std::vector<Node> parent;
};

Search search_depth_first(const Graph& graph, Node top, const Progress& progress) {
  Search search{std::vector<Node>(graph.size(), kNoNode), {}, {}};
  search.node.reserve(graph.size());
  search.parent.reserve(graph.size());
  std::vector<std::uint32_t> next_edges;
  const auto enter = [&](Node node, Node parent) {
    progress.at(Stage::kOrdering, search.node.size(), graph.size());
    search.number[node] = static_cast<Node>(search.node.size());
    search.node.push_back(node);
    search.parent.push_back(parent);
    next_edges.push_back(graph.first_edge[node]);
    return search.number[node];
  };
  for (Node current = enter(top, kNoNode); current != kNoNode;) {
    const std::uint32_t end = graph.first_edge[search.node[current] + 1];
    std::uint32_t& edge = next_edges.back();
    while (edge != end && search.number[graph.targets[edge]] != kNoNode) ++edge;
    if (edge != end) {
      current = enter(graph.targets[edge], current);
    } else {
      next_edges.pop_back();
      current = search.parent[current];
    }
  }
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

class Solver {
 public:
  explicit Solver(const std::vector<Node>& parent) : vertices_(parent.size()) {
    for (Node v = 0; v < parent.size(); ++v) vertices_[v] = {parent[v], v, v};
  }

  std::vector<Node> solve(const Graph& sources, const Progress& progress) {
    const Node count = sources.size();
    // A bucket lists the nodes that have one semidominator, linked through `dominator`.
    std::vector<Node> bucket(count, kNoNode);
    std::vector<Node> dominator(count, kNoNode);
    for (Node w = count; w-- > 0;) {
      progress.at(Stage::kDominating, count - 1 - w, count);
      for (Node v = bucket[w]; v != kNoNode;) {
        const Vertex& best = evaluate(v, w);
        v = std::exchange(dominator[v], best.least < w ? best.label : w);
      }
      if (w == 0) break;
      Node semi = w;
      for (const Node v : sources.targets_of(w)) {
        semi = std::min(semi, v <= w ? v : evaluate(v, w).least);
      }
      vertices_[w].least = semi;
      dominator[w] = std::exchange(bucket[semi], w);
      bucket[w] = semi;  // Its bucket is done with.
    }
    for (Node w = 1; w < count; ++w) {
      if (dominator[w] != bucket[w]) dominator[w] = dominator[dominator[w]];
    }
    return dominator;
  }

 private:
  struct Vertex {
    Node ancestor;
    Node label;  // The node with the least semidominator from here up to the ancestor, exclusive.
    Node least;  // That semidominator.
  };

  // The nodes above `w` in number are linked to their parents.
  const Vertex& evaluate(Node v, Node w) {
    for (Node u = v; vertices_[u].ancestor > w; u = vertices_[u].ancestor) path_.push_back(u);
    for (; !path_.empty(); path_.pop_back()) {
      Vertex& below = vertices_[path_.back()];
      const Vertex& above = vertices_[below.ancestor];
      below = above.least < below.least ? above : Vertex{above.ancestor, below.label, below.least};
    }
    return vertices_[v];
  }

  std::vector<Vertex> vertices_;
  std::vector<Node> path_;
};

}  // namespace

DominatorTree find_dominators(Graph graph, Node top, const Progress& progress) {
  Search search = search_depth_first(graph, top, progress);
  const Graph sources = reverse(std::move(graph), std::move(search.number), progress);
  const std::vector<Node> dominator = Solver(search.parent).solve(sources, progress);
  DominatorTree tree{std::move(search.parent), std::move(search.node)};
  tree.parent[top] = kNoNode;
  for (Node w = 1; w < dominator.size(); ++w) tree.parent[tree.order[w]] = tree.order[dominator[w]];
  return tree;
}

}  // namespace stillpoint::analysis
