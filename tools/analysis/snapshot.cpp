#include "analysis/snapshot.hpp"

#include <algorithm>

#include "analysis/decoder.hpp"

namespace stillpoint::analysis {
namespace {

using namespace inspect;

// These keep every sum of addresses and sizes within 64 bits, and all nodes and edges within 32.
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 62;
constexpr std::uint64_t kObjectBytesLimit = std::uint64_t{1} << 44;
constexpr std::size_t kMostObjects = 1'000'000'000;
constexpr std::size_t kMostRoots = 500'000'000;
constexpr std::size_t kMostPointers = 2'000'000'000;

// Tags and headers explain small depths, and a byte cursor moderate ones.
constexpr std::uint64_t kTagBytes = 16;
constexpr std::uint64_t kDeepBytes = 4096;

void check_count(std::size_t count, std::size_t most, const char* what) {
  if (count > most) throw BadFile("is too large: it has over " + std::to_string(most) + " " + what);
}

void read_pointers(Decoder& in, const Snapshot& snapshot, Node source, auto visit) {
  while (const std::uint64_t head = in.number()) {
    const std::uint64_t target = source + static_cast<std::uint64_t>(unzigzag((head - 1) >> 1));
    if (target >= snapshot.object_count()) in.refuse("a pointer");
    Pointer pointer{static_cast<Node>(target)};
    if (const std::uint64_t word = in.number()) pointer.field = (word - 1) * snapshot.word_bytes;
    if (((head - 1) & 1) != 0) pointer.depth = in.number();
    visit(pointer);
  }
}

}  // namespace

class Snapshot::Reader {
 public:
  explicit Reader(Snapshot& snapshot) : out_(snapshot), in_(snapshot.file_) {}

  void read(const Progress& progress) {
    read_header();
    read_names();
    read_objects();
    read_edges(progress);
    read_roots();
    while (in_.has_item()) {
      out_.finalizers.push_back(
          {object(), in_.choice(FinalizerRule::kOrderedIgnoringSelf, "a finalizer's rule")});
    }
    if (out_.sample_interval != 0) read_samples();
    if (in_.take(kSnapshotEnd.size()) != kSnapshotEnd || in_.remaining() != 0)
      in_.refuse("the end");
  }

 private:
  std::uint32_t index_below(std::size_t limit, const char* what) {
    return static_cast<std::uint32_t>(in_.number_below(limit, what));
  }
  Node object() { return index_below(out_.object_count(), "an object's number"); }
  Place place() {
    return {index_below(out_.modules.size() + 1, "a module's number"), in_.number()};
  }

  void read_header() {
    in_.expect_header(kSnapshotMagic, kSnapshotVersion);
    out_.process = in_.number();
    out_.heap_start = in_.number();
    out_.age_nanoseconds = in_.number();
    out_.occasion = in_.choice(Occasion::kLateExit, "the occasion");
    out_.word_bytes = in_.number();
    if (out_.word_bytes != 4 && out_.word_bytes != 8) in_.refuse("the size of a word");
    out_.resident_bytes = in_.number();
    out_.sample_interval = in_.number();
    out_.executable = in_.text();
  }

  void read_names() {
    while (in_.has_item()) {
      out_.modules.push_back({in_.choice(ModuleType::kGeneratedCode, "a module's type"),
                              std::string(in_.text()), std::string(in_.text())});
    }
    while (in_.has_item()) out_.threads.push_back({in_.number(), std::string(in_.text())});
    while (in_.has_item()) {
      kinds_.push_back({0, in_.choice(Contents::kCustom, "a kind"), in_.number() != 0});
    }
  }

  void read_objects() {
    for (std::uint64_t free_from = 0; in_.has_item();) {
      const std::uint64_t start = in_.number_below(kAddressLimit, "an address");
      const std::uint64_t bytes = in_.number_below(kObjectBytesLimit, "a size");
      Shape shape = kinds_[index_below(kinds_.size(), "a kind's number")];
      shape.bytes = bytes;
      const std::uint64_t count = in_.number();
      if (start < free_from || bytes == 0 || count == 0) in_.refuse("a span");
      const Node first = out_.object_count();
      std::uint64_t next_slot = 0;
      for (std::uint64_t i = 0; i < count; ++i) {
        if (out_.object_count() % kObjectsPerMilestone == 0) {
          out_.span_at_milestone_.push_back(static_cast<std::uint32_t>(out_.spans_.size()));
        }
        next_slot += in_.number_below(UINT16_MAX - next_slot, "a slot");
        out_.slots_.push_back(static_cast<std::uint16_t>(next_slot++));
      }
      check_count(out_.slots_.size(), kMostObjects, "objects");
      out_.spans_.push_back({start, shape, first, out_.object_count()});
      out_.live_bytes_ += count * bytes;
      free_from = start + next_slot * bytes;
    }
  }

  void read_edges(const Progress& progress) {
    // Enough for the roots as well. What is not used is never touched.
    Graph& edges = out_.edges_;
    const Node count = out_.object_count();
    edges.targets.reserve(in_.remaining() / 2);
    edges.first_edge.reserve(count + in_.remaining() / 4);
    for (Node source = 0; source < count; ++source) {
      progress.at(Stage::kReading, source, count);
      if (source % kObjectsPerMilestone == 0) out_.edges_at_milestone_.push_back(in_.position());
      read_pointers(in_, out_, source, [&](const Pointer& pointer) {
        edges.targets.push_back(pointer.target |
                                (out_.is_doubtful(pointer, false) ? kDoubtful : 0));
      });
      check_count(edges.targets.size(), kMostPointers, "pointers");
      edges.end_node();
    }
  }

  void read_roots() {
    std::vector<RootSource>& sources = out_.root_sources;
    while (in_.has_item()) {
      const RootSource source{in_.choice(RootType::kDying, "a root's type"),
                              index_below(out_.threads.size() + 1, "a thread's number"), place()};
      if (sources.empty() || sources.back() != source) sources.push_back(source);
      out_.roots.push_back(
          {static_cast<std::uint32_t>(sources.size() - 1), object(), in_.number()});
      check_count(out_.roots.size(), kMostRoots, "roots");
    }
  }

  void read_samples() {
    while (in_.has_item()) {
      out_.sites.push_back({in_.number(), in_.number(), {}});
      while (in_.has_item()) out_.sites.back().calls.push_back(place());
    }
    while (in_.has_item()) {
      out_.samples.push_back(
          {object(), index_below(out_.sites.size(), "a site's number"), in_.number()});
    }
    std::ranges::sort(out_.samples, {}, &Sample::object);
  }

  Snapshot& out_;
  Decoder in_;
  std::vector<Shape> kinds_;
};

Snapshot::Snapshot(std::string file, const Progress& progress) : file_(std::move(file)) {
  Reader(*this).read(progress);
}

std::uint64_t Snapshot::address_of(Node object) const {
  const Span& span = span_of(object);
  return span.start + slots_[object] * span.shape.bytes;
}

std::optional<Node> Snapshot::find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(spans_, address, {}, &Span::start);
  if (after == spans_.begin()) return std::nullopt;
  const Span& span = after[-1];
  const std::uint64_t slot = (address - span.start) / span.shape.bytes;
  const auto end = slots_.begin() + span.end;
  const auto found = std::lower_bound(slots_.begin() + span.first, end, slot);
  if (found == end || *found != slot) return std::nullopt;
  return static_cast<Node>(found - slots_.begin());
}

void Snapshot::for_each_pointer(Node begin, Node end,
                                const std::function<void(Node, const Pointer&)>& visit) const {
  if (begin >= end) return;
  Decoder in(file_, edges_at_milestone_[begin / kObjectsPerMilestone]);
  for (Node source = begin - begin % kObjectsPerMilestone; source < end; ++source) {
    read_pointers(in, *this, source, [&](const Pointer& pointer) {
      if (source >= begin) visit(source, pointer);
    });
  }
}

bool Snapshot::is_doubtful(const Pointer& pointer, bool from_root) const {
  if (pointer.depth < kTagBytes) return false;
  const bool aligned = pointer.depth % word_bytes == 0;
  if (pointer.depth >= kDeepBytes) return from_root || !aligned;
  return !aligned && shape_of(pointer.target).contents != Contents::kNoPointers;
}

}  // namespace stillpoint::analysis
