// A heap snapshot, read and checked. Every number that refers to something is in range.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/graph.hpp"
#include "analysis/progress.hpp"
#include "inspect/format.hpp"

namespace stillpoint::analysis {

struct Place {
  std::uint32_t module = 0;  // Counted from one. With zero, the offset is a plain address.
  std::uint64_t offset = 0;

  auto operator<=>(const Place&) const = default;
};

// All that is known of an object's type.
struct Shape {
  std::uint64_t bytes = 0;
  inspect::Contents contents{};
  bool collectable = true;

  auto operator<=>(const Shape&) const = default;
};

struct Pointer {
  Node target = 0;
  std::uint64_t depth = 0;               // How far into the target it points.
  std::optional<std::uint64_t> field{};  // Where in its object it lies, if it does.
};

struct RootSource {
  inspect::RootType type;
  std::uint32_t thread;  // Counted from one.
  Place place;

  bool operator==(const RootSource&) const = default;
};

// Objects are the nodes from zero, in the order of their addresses.
class Snapshot {
 public:
  // In the targets of take_edges, this bit says that the pointer is probably false.
  static constexpr Node kDoubtful = Node{1} << 31;

  struct Module {
    inspect::ModuleType type;
    std::string name;
    std::string build_id;
  };
  struct Thread {
    std::uint64_t id;
    std::string name;
  };
  struct Root {
    std::uint32_t source;
    Node target;
    std::uint64_t depth;
  };
  struct Finalizer {
    Node object;
    inspect::FinalizerRule rule;
  };
  struct Site {
    std::uint64_t objects;  // Both estimate all that was ever allocated there.
    std::uint64_t bytes;
    std::vector<Place> calls;  // From the innermost.
  };
  struct Sample {
    Node object;
    std::uint32_t site;
    std::uint64_t bytes;  // That it stands for.
  };

  // Throws BadFile.
  explicit Snapshot(std::string file, const Progress& progress = Progress());

  Node object_count() const { return static_cast<Node>(slots_.size()); }
  std::uint64_t live_bytes() const { return live_bytes_; }
  const Shape& shape_of(Node object) const { return span_of(object).shape; }
  std::uint64_t address_of(Node object) const;
  // The object around the address.
  std::optional<Node> find(std::uint64_t address) const;

  // Once only.
  Graph take_edges() { return std::move(edges_); }
  // Decodes the pointers of the objects from `begin` up to `end` again, with their details.
  void for_each_pointer(Node begin, Node end,
                        const std::function<void(Node source, const Pointer&)>& visit) const;
  // A pointer is hardly ever made to point where this one does.
  bool is_doubtful(const Pointer& pointer, bool from_root) const;

  std::uint64_t process = 0;
  std::uint64_t heap_start = 0;  // The same in all snapshots of one heap.
  std::uint64_t age_nanoseconds = 0;
  inspect::Occasion occasion{};
  std::uint64_t word_bytes = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t sample_interval = 0;
  std::string executable;
  std::vector<Module> modules;
  std::vector<Thread> threads;
  std::vector<RootSource> root_sources;
  std::vector<Root> roots;
  std::vector<Finalizer> finalizers;
  std::vector<Site> sites;
  std::vector<Sample> samples;  // In the order of their objects.

 private:
  class Reader;

  static constexpr Node kObjectsPerMilestone = 32;

  struct Span {
    std::uint64_t start;
    Shape shape;
    Node first;
    Node end;
  };

  const Span& span_of(Node object) const {
    const Span* span = &spans_[span_at_milestone_[object / kObjectsPerMilestone]];
    while (span->end <= object) ++span;
    return *span;
  }

  std::string file_;
  std::vector<Span> spans_;
  std::vector<std::uint16_t> slots_;
  std::uint64_t live_bytes_ = 0;
  Graph edges_;
  std::vector<std::uint32_t> span_at_milestone_;
  std::vector<std::size_t> edges_at_milestone_;  // Positions in the file.
};

}  // namespace stillpoint::analysis
