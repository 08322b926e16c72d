// The part of `stillpoint run` that has the collector record, sample and take snapshots.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "launch/process.hpp"

namespace stillpoint::command {

struct InspectionOptions {
  bool stats = false;
  std::optional<std::string> stats_json;
  std::optional<std::string> trace;
  std::optional<std::string> report;
  std::optional<std::string> recording;
  std::optional<std::string> snapshot;
  std::string snapshot_signal;
  std::size_t sample_bytes = 0;  // Zero for no sampling.

  // Whether there is output to make once the program has ended.
  bool needs_ending() const { return stats || stats_json || trace || report; }
  // Whether some of it may go to a descriptor that the command inherited.
  bool needs_descriptors() const;
};

class Inspection {
 public:
  // Throws if a file cannot be written.
  Inspection(InspectionOptions options, launch::Command& command);

  // Once the program has used the collector, and ended.
  void finish(launch::Ending ending);

 private:
  using Files = std::map<std::string, std::filesystem::file_time_type>;

  Files list_snapshots() const;
  bool gather_snapshots(launch::Ending ending) const;

  InspectionOptions options_;
  std::optional<launch::ScratchFolder> folder_;
  std::filesystem::path recording_;
  std::filesystem::path snapshot_;
  Files earlier_snapshots_;
};

}  // namespace stillpoint::command
