#include "findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "amounts.hpp"
#include "launch/process.hpp"
#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

using analysis::Hold;
using analysis::Node;
using analysis::Pointer;
using analysis::Shape;
using analysis::Weights;

// Of a long chain, so many links are shown at each end.
constexpr std::size_t kChainEnds = 6;
constexpr std::uint64_t kPartDivisor = 20;

analysis::Progress progress_bar() {
  if (!launch::errors_go_to_terminal()) return analysis::Progress();
  return analysis::Progress([](double fraction) {
    constexpr int kWidth = 30;
    const std::string done(static_cast<std::size_t>(fraction * kWidth), '#');
    launch::show_progress(fmt::format("Analysing [{:.<{}}] {:.0f}%", done, kWidth, 100 * fraction));
  });
}

std::string text_of(const Shape& shape) {
  constexpr std::array kContents{", pointer-free", "", ", typed", ", custom kind"};
  return size_text(shape.bytes) + kContents[static_cast<std::size_t>(shape.contents)] +
         (shape.collectable ? "" : ", uncollectable");
}

// Adds up those with the same name.
Shares largest_first(const Shares& shares) {
  std::map<std::string_view, std::size_t> index;
  Shares sums;
  for (const Share& share : shares) {
    const auto [entry, is_new] = index.try_emplace(share.name, sums.size());
    if (is_new) sums.push_back({share.name});
    sums[entry->second].bytes += share.bytes;
    sums[entry->second].objects += share.objects;
  }
  std::ranges::sort(sums, std::greater(), &Share::bytes);
  return sums;
}

}  // namespace

Findings::Findings(Input input) : Findings(std::move(input), progress_bar()) {
  launch::clear_progress();
}

Findings::Findings(Input input, const analysis::Progress& progress)
    : snapshot_(load_snapshot(std::move(input), progress)),
      names_(snapshot_),
      retention_(snapshot_, [&](const auto& source) { return names_.of_root(source); }, progress) {}

std::vector<std::string> Findings::headlines() const {
  constexpr std::array kOccasions{"at its own request", "at exit", "at a signal",
                                  "at a signal, while idle", "at exit"};
  std::vector<std::string> lines{
      fmt::format("{}, process {}, {}, after {}", launch::printable(snapshot_.executable),
                  snapshot_.process, kOccasions[static_cast<std::size_t>(snapshot_.occasion)],
                  time_text(snapshot_.age_nanoseconds)),
      fmt::format("{} live in {}; {} of heap resident", size_text(snapshot_.live_bytes()),
                  count_text(snapshot_.object_count(), "object"),
                  size_text(snapshot_.resident_bytes))};
  if (!runs_hooks(snapshot_.occasion)) {
    lines.emplace_back(
        "The program's hooks could not run, so what only they hold has no visible root.");
  }
  return lines;
}

std::string Findings::name_of(Node node) const {
  if (node == retention_.top()) return "the roots";
  if (!retention_.is_object(node)) return retention_.name_of(node);
  return fmt::format("{:#x} ({})", snapshot_.address_of(node), text_of(snapshot_.shape_of(node)));
}

std::string Findings::name_of(const Pointer& pointer) const {
  return fmt::format("{:>8} -> {}{}", pointer.field ? fmt::format("+{}", *pointer.field) : "",
                     name_of(pointer.target),
                     pointer.depth != 0 ? fmt::format(", at byte {}", pointer.depth) : "");
}

void Findings::add_chain(Node node, Retainer& retainer) const {
  const std::vector<Node> chain = retention_.chain_to(node);
  retainer.chain.push_back(name_of(chain.front()));
  std::size_t left_out = 0;
  for (std::size_t i = 1; i < chain.size(); ++i) {
    const bool doubtful = retention_.hold_of(chain[i]) == Hold::kDoubtful &&
                          retention_.hold_of(chain[i - 1]) == Hold::kFirm;
    if (!doubtful && i > kChainEnds && i + kChainEnds < chain.size()) {
      ++left_out;
      continue;
    }
    if (left_out != 0)
      retainer.chain.push_back(
          fmt::format("{:>8}    {}", "...", count_text(std::exchange(left_out, 0), "more link")));
    const Pointer pointer = retention_.pointer_between(chain[i - 1], chain[i]);
    retainer.chain.push_back(name_of(pointer) + (doubtful ? "  <-- likely false" : ""));
    if (doubtful) {
      retainer.warning = fmt::format(
          "It hangs on a likely false pointer, {} bytes into {:#x}: perhaps a number or a stale "
          "word.",
          pointer.depth, snapshot_.address_of(pointer.target));
    }
  }
}

const std::string& Findings::site_name(std::uint32_t site) {
  const auto [entry, is_new] = site_names_.try_emplace(site);
  if (is_new) entry->second = names_.of_site(snapshot_.sites[site]);
  return entry->second;
}

Retainer Findings::describe(Node node, const Weights& weights) {
  Retainer retainer;
  retainer.name = name_of(node);
  retainer.bytes = weights[node];
  add_chain(node, retainer);
  retention_.for_each_child(node, [&](Node child) {
    if (weights[child] > weights[node] / kPartDivisor)
      retainer.parts.push_back({name_of(child), weights[child]});
  });

  const bool counts_all = &weights == &retention_.retained_bytes();
  std::map<Shape, std::uint64_t> shapes;
  auto latest = shapes.end();  // Neighbours mostly share a shape.
  std::vector<bool> counted(snapshot_.samples.empty() ? 0 : snapshot_.object_count());
  retention_.for_each_retained(node, [&](Node object) {
    std::uint64_t own = weights[object];
    if (!counts_all) retention_.for_each_child(object, [&](Node child) { own -= weights[child]; });
    if (own == 0) return;
    ++retainer.objects;
    const Shape& shape = snapshot_.shape_of(object);
    if (latest == shapes.end() || latest->first != shape) latest = shapes.try_emplace(shape).first;
    ++latest->second;
    if (!counted.empty()) counted[object] = true;
  });
  for (const auto& [shape, count] : shapes)
    retainer.shapes.push_back({text_of(shape), shape.bytes * count, count});
  for (const auto& [object, site, bytes] : snapshot_.samples) {
    if (counted[object]) retainer.sites.push_back({site_name(site), bytes});
  }
  for (Shares* shares : {&retainer.parts, &retainer.shapes, &retainer.sites})
    *shares = largest_first(*shares);
  return retainer;
}

// What several roots hold counts for the one that its chain starts from.
Shares Findings::by_root() const {
  const std::vector<Node> starts = retention_.chain_starts();
  std::map<std::pair<Node, bool>, std::uint64_t> sums;
  retention_.for_each_child(retention_.top(), [&](Node child) {
    sums[{starts[child], retention_.is_object(child)}] += retention_.retained_bytes()[child];
  });
  Shares shares;
  for (const auto& [key, bytes] : sums) {
    if (bytes != 0)
      shares.push_back({name_of(key.first) + (key.second ? ", and other roots" : ""), bytes});
  }
  return largest_first(shares);
}

std::vector<Retainer> Findings::retainers(const Weights& weights, std::size_t most) {
  std::vector<Retainer> found;
  for (const Node node : retention_.find_retainers(weights, most))
    found.push_back(describe(node, weights));
  return found;
}

std::vector<Retainer> Findings::false_pointers(std::size_t most) {
  std::vector<Retainer> found;
  for (const Node node : retention_.doubtful_targets()) {
    if (found.size() == most) break;
    found.push_back(describe(node, retention_.retained_bytes()));
  }
  return found;
}

Shares Findings::finalizer_cycles() const {
  Shares cycles;
  for (const analysis::FinalizerCycle& cycle : retention_.finalizer_cycles()) {
    cycles.push_back(
        {fmt::format("a cycle through {:#x}, with {}", snapshot_.address_of(cycle.object),
                     count_text(cycle.finalizers, "ordered finalizer")),
         cycle.bytes, cycle.objects});
  }
  return cycles;
}

}  // namespace stillpoint::command
