#include "run.hpp"

#include <cstdio>
#include <optional>
#include <system_error>

#include "crash_dump.hpp"
#include "launch/injection.hpp"
#include "launch/process.hpp"
#include "launch/program.hpp"

namespace stillpoint::command {
namespace {

launch::Ending run_and_watch(launch::Command command) {
  std::optional<launch::UseWatch> watch;
  try {
    watch.emplace(command.environment);
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "stillpoint: will not know whether the collector is used: %s\n",
                 error.what());
    launch::become(command);
  }
  const launch::Outcome outcome = launch::run(command, {.hand_over = true});
  if (!watch->saw_use() && outcome.interruption == 0) {
    const std::string& name = command.arguments.front();
    watch.reset();  // The message may raise SIGPIPE.
    std::fprintf(stderr, "stillpoint: %s never used the collector: %s\n", name.c_str(),
                 launch::explain_unused_collector(name).c_str());
  }
  return outcome.ending;
}

}  // namespace

void run(const RunOptions& options) {
  launch::Command command{.arguments = options.command};
  launch::inject(launch::find_own_library(launch::kCollectorLibrary), command.environment);
  if (options.dump_file)
    arrange_dumps(*options.dump_file, options.dump_signal, command.environment);
  // A program that is run for its dumps need not be a client of the collector.
  if (options.exec || options.dump_file) launch::become(command);
  launch::end_like(run_and_watch(command));
}

}  // namespace stillpoint::command
