#include "export.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "files.hpp"
#include "profile.hpp"
#include "statistics.hpp"
#include "trace.hpp"

namespace stillpoint::command {
namespace {

// One of the two functions is null.
struct Format {
  std::string_view name;
  void (*from_recording)(const analysis::Recording&, std::ostream&);
  void (*from_snapshot)(const analysis::Snapshot&, std::ostream&);
};

constexpr Format kFormats[] = {
    {"stats", write_statistics, nullptr},   {"stats-json", write_statistics_json, nullptr},
    {"trace", write_trace, nullptr},        {"pprof", nullptr, write_pprof},
    {"folded", nullptr, write_folded_live}, {"folded-allocated", nullptr, write_folded_allocated},
};

}  // namespace

std::vector<std::string> export_formats() {
  std::vector<std::string> names;
  for (const Format& format : kFormats) names.emplace_back(format.name);
  return names;
}

// The output is left alone until the input has proved good.
void export_file(const ExportOptions& options) {
  const Format& format = *std::ranges::find(kFormats, options.format, &Format::name);
  if (format.name == "pprof" && options.output == "-" && isatty(STDOUT_FILENO) != 0) {
    throw std::runtime_error("a pprof profile is not text: name a file with -o");
  }
  check_not_input(options.output, {options.file});
  if (format.from_recording != nullptr) {
    const analysis::Recording recording = load_recording(read_input(options.file));
    save(options.output, [&](std::ostream& out) { format.from_recording(recording, out); });
  } else {
    std::ostringstream profile;
    format.from_snapshot(load_snapshot(read_input(options.file)), profile);
    save(options.output, [&](std::ostream& out) { out << profile.view(); });
  }
}

}  // namespace stillpoint::command
