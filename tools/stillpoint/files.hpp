// The files that the command is given, with errors that name them.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "analysis/recording.hpp"
#include "analysis/snapshot.hpp"

namespace stillpoint::command {

// "-" is standard input.
analysis::Recording load_recording(const std::string& file);
analysis::Snapshot load_snapshot(const std::string& file,
                                 const analysis::Progress& progress = analysis::Progress());
// False for a snapshot. Throws if it is neither.
bool is_recording(const std::string& file);

// Better said before a run than after it. `what` is "a dump" or the like.
void check_writable(const std::filesystem::path& file, const std::string& what);
void check_not_input(const std::string& output, const std::vector<std::string>& inputs);
// "-" is standard output.
void save(const std::string& file, const std::function<void(std::ostream&)>& write);

}  // namespace stillpoint::command
