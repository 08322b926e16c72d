// stillpoint run: an unchanged program on our collector.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspection.hpp"

namespace stillpoint::command {

struct RunOptions {
  std::vector<std::string> command;
  bool exec = false;
  std::optional<std::string> dump_file;
  std::string dump_signal;
  InspectionOptions inspection;
};

// Ends this process the way the program ended.
[[noreturn]] void run(const RunOptions& options);

}  // namespace stillpoint::command
