// Pebble: a small language with a JIT, built on Stillpoint's public interfaces alone.
// docs/tutorial.md walks through it.
#include <getopt.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>

#include "compiler.hpp"
#include "profiler.hpp"

namespace pebble {
namespace {

using stillpoint::StopMode;

constexpr char kUsage[] =
    "Usage: pebble [OPTIONS] FILE\n"
    "  --profile     count which functions are running\n"
    "  --stops MODE  how threads are stopped: hybrid (the default), preemptive or cooperative\n"
    "  --gdb         tell gdb about the compiled code\n"
    "  --perf        tell perf about it\n";

struct Options {
  const char* file = nullptr;
  bool profile = false;
  StopMode stop_mode = StopMode::kHybrid;
  stillpoint::CodeVisibility visibility;
};

std::optional<Options> parse_options(int argc, char** argv) {
  const std::map<std::string, StopMode> modes = {{"hybrid", StopMode::kHybrid},
                                                 {"preemptive", StopMode::kPreemptive},
                                                 {"cooperative", StopMode::kCooperative}};
  const option known[] = {{"profile", no_argument, nullptr, 'p'},
                          {"stops", required_argument, nullptr, 's'},
                          {"gdb", no_argument, nullptr, 'g'},
                          {"perf", no_argument, nullptr, 'f'},
                          {}};
  Options options;
  for (int letter; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    if (letter == '?' || (letter == 's' && !modes.contains(optarg))) return std::nullopt;
    if (letter == 's') options.stop_mode = modes.at(optarg);
    options.profile |= letter == 'p';
    options.visibility.debugger |= letter == 'g';
    options.visibility.profiler |= letter == 'f';
  }
  options.file = argv[optind];
  return optind + 1 == argc ? std::optional(options) : std::nullopt;
}

// Other threads may still be running the code, so nothing is torn down.
[[noreturn]] void run(const Options& options) {
  std::ifstream file(options.file);
  if (!file) throw std::runtime_error("cannot be read");
  const std::vector<Form> program = read(std::string(std::istreambuf_iterator(file), {}));
  Compiler compiler(program);
  compiler.publish(options.visibility);

  std::optional<Profiler> profiler;
  if (options.profile) profiler.emplace(compiler.functions());
  const bool succeeded = run_program(compiler.enter(), compiler.main(), options.stop_mode);
  profiler.reset();
  std::_Exit(succeeded ? 0 : 1);
}

}  // namespace
}  // namespace pebble

int main(int argc, char** argv) {
  const std::optional options = pebble::parse_options(argc, argv);
  if (!options) return std::fputs(pebble::kUsage, stderr), 2;
  try {
    pebble::run(*options);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pebble: %s: %s\n", options->file, error.what());
    return 2;
  }
}
