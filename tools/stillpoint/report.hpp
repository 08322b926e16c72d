// stillpoint report: a recording and a snapshot as one page that needs nothing else.
#pragma once

#include <string>
#include <vector>

namespace stillpoint::command {

// `files` are a recording, a snapshot, or one of each.
void write_report(const std::vector<std::string>& files, const std::string& output);

}  // namespace stillpoint::command
