#include "inspection.hpp"

#include <iostream>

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

}  // namespace

bool InspectionOptions::needs_descriptors() const {
  const auto is_stream = [](const std::optional<std::string>& file) {
    return file && (file == "-" || file->starts_with("/dev/"));
  };
  return is_stream(stats_json) || is_stream(trace) || is_stream(report);
}

Inspection::Inspection(InspectionOptions options, bool waits, launch::Command& command)
    : options_(std::move(options)) {
  launch::Environment& environment = command.environment;
  if (options_.stats_json) check_writable(*options_.stats_json, "statistics");
  if (options_.trace) check_writable(*options_.trace, "a trace");
  if (options_.report) check_writable(*options_.report, "a report");
  if (options_.snapshot) snapshot_ = checked_path(*options_.snapshot, "a snapshot");
  if (!options_.snapshot_signal.empty()) {
    environment[inspect::kSignalVariable] =
        std::to_string(parse_signal(options_.snapshot_signal, "take a snapshot"));
  }
  if (options_.sample_bytes != 0)
    environment[inspect::kSampleVariable] = std::to_string(options_.sample_bytes);

  if (options_.recording) {
    recording_ = checked_path(*options_.recording, "a recording");
    fs::remove(recording_);  // Emptying it would kill a process that still has it mapped.
  } else if (waits && (options_.needs_ending() || options_.snapshot)) {
    recording_ = folder_.emplace().path() / "recording";
  }
  if (options_.report && !options_.snapshot) snapshot_ = recording_.parent_path() / "snapshot";
  if (!recording_.empty()) environment[inspect::kRecordVariable] = recording_;
  if (!snapshot_.empty()) {
    environment[inspect::kSnapshotVariable] = snapshot_;
    command.process_id_variable = inspect::kOwnerVariable;
  }
}

// If a script started the real program, that one has written under a longer name. The recording
// lists first the process that allocated the most, which is the best guess at the real one.
void Inspection::gather_snapshots(const analysis::Recording& recording, launch::Ending ending) {
  std::vector<std::string> at_exit;
  bool any_other = false;
  for (const analysis::ProcessRecord& process : recording) {
    for (const auto& [time, path] : process.snapshots) {
      if (path == snapshot_) {
        has_snapshot_ = true;
      } else if (path == snapshot_.string() + ".pid" + std::to_string(process.id)) {
        at_exit.push_back(path);
      } else {
        any_other = true;
      }
    }
  }
  const bool launched_one_collected = has_snapshot_ || ending.signal != 0;
  if (!launched_one_collected && !at_exit.empty() && recording.front().exited) {
    fs::rename(at_exit.front(), snapshot_);
    at_exit.erase(at_exit.begin());
    has_snapshot_ = true;
  }
  const std::string name = launch::printable(options_.snapshot.value_or(""));
  if (has_snapshot_ && options_.snapshot)
    std::cerr << "stillpoint: wrote the snapshot " << name << '\n';
  if (!at_exit.empty() && options_.snapshot) {
    std::cerr << "stillpoint: other processes wrote " << at_exit.size() << " more, as " << name
              << ".pid*\n";
  }
  if (!has_snapshot_ && !any_other && !recording.front().exited) {
    std::cerr << "stillpoint: there is no snapshot, because the program "
              << (ending.signal != 0 ? "died of " + describe(ending) : "did not call exit")
              << "; run --snapshot-on takes one at a signal\n";
  }
}

void Inspection::finish(launch::Ending ending) {
  if (recording_.empty()) return;
  const analysis::Recording recording = load_recording(recording_);
  if (!snapshot_.empty()) gather_snapshots(recording, ending);
  if (options_.report) {
    std::vector<std::string> files{recording_};
    if (has_snapshot_) files.push_back(snapshot_);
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
