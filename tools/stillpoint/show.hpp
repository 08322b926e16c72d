// stillpoint show: a thread dump, for people.
#pragma once

#include <string>

namespace stillpoint::command {

struct ShowOptions {
  std::string file;  // "-" is standard input.
  bool registers = false;
};

void show(const ShowOptions& options);

}  // namespace stillpoint::command
