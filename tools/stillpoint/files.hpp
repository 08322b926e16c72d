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

// A file is read only once, since it may be a pipe.
struct Input {
  std::string name;  // For messages.
  std::string bytes;
};
// "-" is standard input.
Input read_input(const std::string& file);

analysis::Recording load_recording(Input input);
analysis::Snapshot load_snapshot(Input input,
                                 const analysis::Progress& progress = analysis::Progress());
// False for a snapshot. Throws if it is neither.
bool is_recording(const Input& input);

// Better said before a run than after it. `what` is "a dump" or the like.
void check_writable(const std::filesystem::path& file, const std::string& what);
void check_not_input(const std::string& output, const std::vector<std::string>& inputs);
// "-" is standard output.
void save(const std::string& file, const std::function<void(std::ostream&)>& write);

}  // namespace stillpoint::command
