#include "why.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "amounts.hpp"
#include "files.hpp"
#include "findings.hpp"
#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

using analysis::Node;
using analysis::Pointer;
using analysis::Snapshot;

constexpr std::size_t kDetailsShown = 3;

std::string change_text(std::uint64_t before, std::uint64_t after) {
  return after >= before ? "+" + size_text(after - before) : "-" + size_text(before - after);
}

class Printer {
 public:
  explicit Printer(std::size_t top) : top_(top) {}

  std::string text() const { return out_.str(); }

  void overview(Findings& findings) {
    headlines(findings);
    const std::uint64_t live = findings.snapshot().live_bytes();
    retainers("What retains the most",
              findings.retainers(findings.retention().retained_bytes(), top_), live);
    retainers("Held only by likely false pointers", findings.false_pointers(top_), live);
    table("Finalizer cycles, which are never finalized or freed", findings.finalizer_cycles(),
          live);
    const Retainer whole = findings.whole();
    table("By root", findings.by_root(), live);
    table("By size", whole.shapes, live);
    std::uint64_t sampled = 0;
    for (const Share& site : whole.sites) sampled += site.bytes;
    table("By allocation site, estimated", whole.sites, sampled);
  }

  void object(Findings& findings, Node node) {
    headlines(findings);
    const analysis::Retention& retention = findings.retention();
    out_ << '\n';
    retainer("", findings.describe(node, retention.retained_bytes()),
             findings.snapshot().live_bytes());
    const Node dominator = retention.dominator_of(node);
    out_ << (dominator == retention.top()
                 ? "\nMore than one root holds it, by separate ways.\n"
                 : "\nEvery chain to it passes through " + findings.name_of(dominator) + ".\n");
    referrers(findings, node);
  }

  // The earlier snapshot is reduced before the later one is read, to keep one graph in memory.
  void growth(const std::string& earlier_file, const std::string& later_file) {
    std::optional<Findings> findings(std::in_place, read_input(earlier_file));
    const Shares roots_before = findings->by_root();
    const Retainer before = findings->whole();
    out_ << "From: " << findings->headlines().front() << '\n';
    const Snapshot earlier = std::move(*findings).take_snapshot();
    findings.emplace(read_input(later_file));
    const Snapshot& later = findings->snapshot();
    const Retainer after = findings->whole();
    out_ << "To:   " << findings->headlines().front() << '\n'
         << fmt::format("{} live: from {} in {} to {} in {}\n",
                        change_text(before.bytes, after.bytes), size_text(before.bytes),
                        count_text(before.objects, "object"), size_text(after.bytes),
                        count_text(after.objects, "object"));

    // Objects never move, so within one heap an address identifies them.
    if (earlier.heap_start == later.heap_start) {
      const analysis::Weights fresh = findings->retention().weigh([&](Node object) {
        const std::optional<Node> old = earlier.find(later.address_of(object));
        return old && earlier.shape_of(*old) == later.shape_of(object)
                   ? 0
                   : later.shape_of(object).bytes;
      });
      retainers("What retains the new objects", findings->retainers(fresh, top_), fresh.back());
    } else {
      out_ << "They are of different runs, so only totals can be compared.\n";
    }
    changes("By root", roots_before, findings->by_root());
    changes("By size", before.shapes, after.shapes);
    if (earlier.sample_interval != 0 && later.sample_interval != 0) {
      changes("By allocation site, estimated", before.sites, after.sites);
    }
    findings->report_problems();
  }

 private:
  void headlines(const Findings& findings) {
    for (const std::string& line : findings.headlines()) out_ << line << '\n';
  }

  void more(std::size_t count) {
    if (count > top_) out_ << "  and " << count - top_ << " more\n";
  }

  void table(const char* heading, const Shares& shares, std::uint64_t whole) {
    if (shares.empty()) return;
    out_ << '\n' << heading << '\n';
    for (const Share& share : std::span(shares).first(std::min(shares.size(), top_))) {
      out_ << fmt::format("{:>11} {:>5}  {}{}\n", size_text(share.bytes),
                          percent_text(share.bytes, whole), share.name,
                          share.objects != 0 ? ": " + count_text(share.objects, "object") : "");
    }
    more(shares.size());
  }

  void changes(const char* heading, const Shares& before, const Shares& after) {
    struct Change {
      std::string name;
      std::uint64_t before = 0, after = 0;
    };
    std::map<std::string, Change> by_name;
    for (const Share& share : before) by_name[share.name].before = share.bytes;
    for (const Share& share : after) by_name[share.name].after = share.bytes;
    std::vector<Change> changed;
    for (const auto& [name, change] : by_name) {
      if (change.before != change.after) changed.push_back({name, change.before, change.after});
    }
    if (changed.empty()) return;
    std::ranges::sort(changed, std::greater(), [](const Change& change) {
      return std::max(change.before, change.after) - std::min(change.before, change.after);
    });
    out_ << '\n' << heading << '\n';
    for (const Change& change : std::span(changed).first(std::min(changed.size(), top_))) {
      out_ << fmt::format("{:>11} to {:<10} {}\n", change_text(change.before, change.after),
                          size_text(change.after), change.name);
    }
    more(changed.size());
  }

  void details(const char* label, const Shares& shares, std::uint64_t whole) {
    for (const Share& share : std::span(shares).first(std::min(shares.size(), kDetailsShown))) {
      if (share.bytes < whole / 20) break;
      out_ << fmt::format(
          "   {:<10}{:>10}  {}{}\n", std::exchange(label, ""), size_text(share.bytes),
          share.objects != 0 ? count_text(share.objects, "object") + " of " : "", share.name);
    }
  }

  void retainer(const std::string& number, const Retainer& found, std::uint64_t whole) {
    out_ << fmt::format("{}{} ({}) in {}, retained by {}\n", number, size_text(found.bytes),
                        percent_text(found.bytes, whole), count_text(found.objects, "object"),
                        found.name);
    if (found.chain.size() > 1) {
      for (const std::string& link : found.chain) out_ << "   " << link << '\n';
    }
    if (!found.warning.empty()) out_ << "   " << found.warning << '\n';
    if (found.objects > 1) details("Made of", found.shapes, found.bytes);
    if (found.parts.size() > 1) details("Through", found.parts, found.bytes);
    details("Allocated", found.sites, found.bytes);
  }

  void retainers(const char* heading, const std::vector<Retainer>& all, std::uint64_t whole) {
    if (!all.empty()) out_ << '\n' << heading << '\n';
    for (std::size_t i = 0; i < all.size(); ++i) {
      out_ << '\n';
      retainer(std::to_string(i + 1) + ". ", all[i], whole);
    }
  }

  void referrers(const Findings& findings, Node node) {
    out_ << "\nWhat points to it\n";
    const Snapshot& snapshot = findings.snapshot();
    std::size_t count = 0;
    const auto add = [&](Node source, const Pointer& pointer) {
      if (pointer.target != node || ++count > top_) return;
      out_ << "  " << findings.name_of(source)
           << (pointer.field ? fmt::format(" +{}", *pointer.field) : "") << '\n';
    };
    for (const Snapshot::Root& root : snapshot.roots)
      add(findings.retention().holder_of(root), {root.target});
    snapshot.for_each_pointer(0, snapshot.object_count(), add);
    if (count == 0) out_ << "  nothing that the snapshot shows\n";
    more(count);
  }

  std::size_t top_;
  std::ostringstream out_;
};

// As debuggers and languages print them: hexadecimal after 0x or #x, or else decimal.
std::optional<std::uint64_t> parse_address(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X") || text.starts_with("#x");
  if (prefixed) text.remove_prefix(2);
  const bool decimal = !prefixed && text.find_first_not_of("0123456789") == std::string_view::npos;
  std::uint64_t address = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), address, decimal ? 10 : 16);
  return error == std::errc{} && end == text.end() ? std::optional(address) : std::nullopt;
}

Node find_object(const Snapshot& snapshot, std::uint64_t address) {
  if (const std::optional<Node> object = snapshot.find(address)) return *object;
  throw std::runtime_error(fmt::format(
      "no live object is at {:#x}: it was free or unreachable, or is not in this heap", address));
}

}  // namespace

void why(const WhyOptions& options) {
  Printer printer(options.top);
  std::error_code ignored;
  const std::optional<std::uint64_t> address = parse_address(options.subject);
  if (std::filesystem::exists(options.subject, ignored)) {
    printer.growth(options.file, options.subject);
  } else if (!address && !options.subject.empty()) {
    throw std::runtime_error("'" + launch::printable(options.subject) +
                             "' is neither an address nor a file");
  } else {
    Findings findings(read_input(options.file));
    address ? printer.object(findings, find_object(findings.snapshot(), *address))
            : printer.overview(findings);
    findings.report_problems();
  }
  save("-", [&](std::ostream& out) { out << printer.text(); });
}

}  // namespace stillpoint::command
