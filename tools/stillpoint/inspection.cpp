#include "inspection.hpp"

#include <algorithm>
#include <iostream>
#include <set>

#include "crash_dump.hpp"
#include "files.hpp"
#include "launch/text.hpp"
#include "report.hpp"
#include "statistics.hpp"
#include "trace.hpp"

namespace stillpoint::command {
namespace {

namespace fs = std::filesystem;

// The collector makes these files itself, by name, perhaps after a change of directory.
fs::path checked_path(const std::string& file, const std::string& what) {
  check_writable(file, what);
  const fs::file_status status = fs::symlink_status(file);
  if (file == "-" || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw std::runtime_error("cannot write " + what + " to '" + file +
                             "': it is not a regular file");
  }
  fs::path path = fs::absolute(file);
  check_writable(path.parent_path() / "any", what);
  return path;
}

bool is_stream(const std::optional<std::string>& file) {
  return file && (file == "-" || file->starts_with("/dev/"));
}

// One output would silently replace the other.
void check_distinct(const InspectionOptions& options) {
  std::set<fs::path> paths;
  for (const auto& file :
       {options.stats_json, options.trace, options.recording, options.snapshot}) {
    if (!file || is_stream(file) || paths.insert(fs::weakly_canonical(fs::absolute(*file))).second)
      continue;
    throw std::runtime_error("two options would both write '" + launch::printable(*file) + "'");
  }
}

}  // namespace

bool InspectionOptions::needs_descriptors() const {
  return is_stream(stats_json) || is_stream(trace) || is_stream(report);
}

Inspection::Inspection(InspectionOptions options, launch::Command& command)
    : options_(std::move(options)) {
  launch::Environment& environment = command.environment;
  if (options_.stats_json) check_writable(*options_.stats_json, "statistics");
  if (options_.trace) check_writable(*options_.trace, "a trace");
  if (options_.report) check_writable(*options_.report, "a report");
  if (options_.snapshot) snapshot_ = checked_path(*options_.snapshot, "a snapshot");
  if (options_.recording) recording_ = checked_path(*options_.recording, "a recording");
  check_distinct(options_);
  if (!options_.snapshot_signal.empty()) {
    environment[inspect::kSignalVariable] =
        std::to_string(parse_signal(options_.snapshot_signal, "take a snapshot"));
  }
  if (options_.sample_bytes != 0)
    environment[inspect::kSampleVariable] = std::to_string(options_.sample_bytes);

  if (options_.recording) {
    fs::remove(recording_);  // Emptying it would kill a process that still has it mapped.
  } else if (options_.needs_ending()) {
    recording_ = folder_.emplace().path() / "recording";
  }
  if (options_.report && !options_.snapshot) snapshot_ = recording_.parent_path() / "snapshot";
  if (!recording_.empty()) environment[inspect::kRecordVariable] = recording_;
  if (!snapshot_.empty()) {
    environment[inspect::kSnapshotVariable] = snapshot_;
    command.process_id_variable = inspect::kOwnerVariable;
    earlier_snapshots_ = list_snapshots();
  }
}

// Those that begin with the snapshot's name, by the rest of theirs.
Inspection::Files Inspection::list_snapshots() const {
  Files files;
  const std::string stem = snapshot_.filename();
  std::error_code ignored;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(snapshot_.parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(stem)) files[name.substr(stem.size())] = entry.last_write_time(ignored);
  }
  return files;
}

// If a script started the real program, that one has written under a longer name, and the largest
// is the best guess at it. False if no file has the plain name.
bool Inspection::gather_snapshots(launch::Ending ending) const {
  Files written = list_snapshots();
  std::erase_if(written, [&](const auto& file) {
    const auto old = earlier_snapshots_.find(file.first);
    return old != earlier_snapshots_.end() && old->second == file.second;
  });
  std::vector<fs::path> others;
  for (const auto& [suffix, time] : written) {
    if (suffix.starts_with(".pid") &&
        suffix.find_first_not_of("0123456789", 4) == std::string::npos) {
      others.emplace_back(snapshot_.string() + suffix);
    }
  }
  bool exists = written.contains("");
  if (!exists && !others.empty() && ending.signal == 0) {
    const auto largest = std::ranges::max_element(
        others, {}, [](const fs::path& file) { return fs::file_size(file); });
    fs::rename(*largest, snapshot_);
    others.erase(largest);
    exists = true;
  }
  const std::string name = launch::printable(options_.snapshot.value_or(""));
  if (exists && options_.snapshot) std::cerr << "stillpoint: wrote the snapshot " << name << '\n';
  if (!others.empty() && options_.snapshot) {
    std::cerr << "stillpoint: other processes wrote " << others.size() << " more, as " << name
              << ".pid*\n";
  }
  if (!exists && options_.snapshot_signal.empty()) {
    std::cerr << "stillpoint: there is no snapshot; "
              << (ending.signal != 0 ? "the program died of " + describe(ending)
                                     : "perhaps the program never called exit")
              << ". With --snapshot-on, a signal takes one.\n";
  }
  return exists;
}

void Inspection::finish(launch::Ending ending) {
  const bool has_snapshot = !snapshot_.empty() && gather_snapshots(ending);
  if (!options_.needs_ending()) return;
  const analysis::Recording recording = load_recording(read_input(recording_));
  if (options_.report) {
    std::vector<std::string> files{recording_};
    if (has_snapshot) files.push_back(snapshot_);
    write_report(files, *options_.report);
  }
  folder_.reset();  // The rest may raise SIGPIPE.
  if (options_.trace)
    save(*options_.trace, [&](std::ostream& out) { write_trace(recording, out); });
  if (options_.stats_json) {
    save(*options_.stats_json, [&](std::ostream& out) { write_statistics_json(recording, out); });
  }
  if (options_.stats) write_statistics(recording, std::cerr);
  if (options_.report && options_.report != "-") {
    std::cerr << "stillpoint: wrote the report " << launch::printable(*options_.report) << '\n';
  }
}

}  // namespace stillpoint::command
