// stillpoint export: a recording or a snapshot, in another tool's format.
#pragma once

#include <string>
#include <vector>

namespace stillpoint::command {

struct ExportOptions {
  std::string format;
  std::string file;
  std::string output = "-";
};

std::vector<std::string> export_formats();
void export_file(const ExportOptions& options);

}  // namespace stillpoint::command
