// What a snapshot says about where the memory is, in words. All of them are printable.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/retention.hpp"
#include "files.hpp"
#include "names.hpp"

namespace stillpoint::command {

struct Share {
  std::string name;
  std::uint64_t bytes = 0;
  std::uint64_t objects = 0;  // Zero if they are not counted.
};
using Shares = std::vector<Share>;  // The largest first.

// An object or a holder, with all that it dominates.
struct Retainer {
  std::string name;
  std::uint64_t bytes = 0;
  std::uint64_t objects = 0;
  std::vector<std::string> chain;  // From the root's name to the retainer.
  std::string warning;
  Shares parts;  // Those of its children that hold enough to matter.
  Shares shapes;
  Shares sites;
};

class Findings {
 public:
  // Shows a progress bar if standard error is a terminal.
  explicit Findings(Input input);

  const analysis::Snapshot& snapshot() const { return snapshot_; }
  analysis::Snapshot take_snapshot() && { return std::move(snapshot_); }
  const analysis::Retention& retention() const { return retention_; }

  // The process and the occasion, the totals, and any caveat.
  std::vector<std::string> headlines() const;
  std::string name_of(analysis::Node node) const;
  std::string name_of(const analysis::Pointer& pointer) const;
  // Counts only the objects that have some weight of their own.
  Retainer describe(analysis::Node node, const analysis::Weights& weights);

  Shares by_root() const;
  Retainer whole() { return describe(retention_.top(), retention_.retained_bytes()); }

  std::vector<Retainer> retainers(const analysis::Weights& weights, std::size_t most);
  std::vector<Retainer> false_pointers(std::size_t most);
  Shares finalizer_cycles() const;

  void report_problems() const { names_.report_problems(); }

 private:
  Findings(Input input, const analysis::Progress& progress);

  void add_chain(analysis::Node node, Retainer& retainer) const;
  const std::string& site_name(std::uint32_t site);

  analysis::Snapshot snapshot_;
  Names names_;
  analysis::Retention retention_;
  std::map<std::uint32_t, std::string> site_names_;
};

}  // namespace stillpoint::command
