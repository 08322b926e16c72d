// The summary of a recording, for people and as JSON.
#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "analysis/recording.hpp"

namespace stillpoint::command {

// "/usr/bin/guile, process 4711, 2.31 s".
std::string title_of(const analysis::ProcessRecord& process);
// Each has a label and a text.
std::vector<std::pair<std::string, std::string>> summarize(const analysis::ProcessRecord& process);

void write_statistics(const analysis::Recording& recording, std::ostream& out);
void write_statistics_json(const analysis::Recording& recording, std::ostream& out);

}  // namespace stillpoint::command
