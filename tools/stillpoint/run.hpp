// stillpoint run: an unchanged program on our collector.
#pragma once

#include <string>
#include <vector>

namespace stillpoint::command {

struct RunOptions {
  std::vector<std::string> command;
  bool exec = false;
};

// Ends this process the way the program ended.
[[noreturn]] void run(const RunOptions& options);

}  // namespace stillpoint::command
