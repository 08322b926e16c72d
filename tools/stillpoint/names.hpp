// Names for a snapshot's roots and code, from the program's files.
#pragma once

#include <string>
#include <vector>

#include "analysis/snapshot.hpp"
#include "symbolizer.hpp"

namespace stillpoint::command {

class Names {
 public:
  explicit Names(const analysis::Snapshot& snapshot) : snapshot_(snapshot) {}

  // These two are printable.
  std::string of_root(const analysis::RootSource& source);
  std::string of_site(const analysis::Snapshot::Site& site);

  // From the innermost, with inlined calls but not the collector's own. Each has a function.
  std::vector<SourcePlace> calls_of(const analysis::Snapshot::Site& site);

  // On standard error: which files were of no use.
  void report_problems() const;

 private:
  const std::string& path_of(const analysis::Snapshot::Module& module) const;
  std::string short_name(analysis::Place place) const;
  std::string position(analysis::Place place) const;
  std::vector<SourcePlace> code_at(analysis::Place place);
  std::string variable_at(analysis::Place place);
  std::string thread(std::uint32_t number) const;
  std::string raw_name(const analysis::RootSource& source);

  const analysis::Snapshot& snapshot_;
  Symbolizer symbolizer_;
};

}  // namespace stillpoint::command
