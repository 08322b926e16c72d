// stillpoint compare: the same program on the system's libgc and on our collector.
#pragma once

#include <string>
#include <vector>

namespace stillpoint::command {

struct CompareOptions {
  std::vector<std::string> command;
  int runs = 5;
  bool json = false;
};

// Returns the exit status: zero if the comparison is sound and the program behaved the same.
int compare(const CompareOptions& options);

}  // namespace stillpoint::command
