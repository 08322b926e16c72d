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

// The program's own failure is more worth its status than ours.
launch::Ending finish(Inspection& inspection, launch::Ending ending) {
  try {
    inspection.finish(ending);
  } catch (const std::exception& error) {
    if (ending.succeeded()) throw;
    std::fprintf(stderr, "stillpoint: %s\n", error.what());
  }
  return ending;
}

launch::Ending run_and_watch(launch::Command command, const InspectionOptions& options) {
  Inspection inspection(options, command);
  std::optional<launch::UseWatch> watch;
  try {
    watch.emplace(command.environment);
  } catch (const std::system_error& error) {
    if (options.needs_ending()) throw;
    std::fprintf(stderr, "stillpoint: will not know whether the collector is used: %s\n",
                 error.what());
    launch::become(command);
  }
  const launch::Outcome outcome = launch::run(command, {.hand_over = !options.needs_descriptors()});
  const bool used = watch->saw_use();
  watch.reset();  // A message may raise SIGPIPE.
  if (used) return finish(inspection, outcome.ending);
  if (outcome.interruption == 0) {
    const std::string& name = command.arguments.front();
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
  if (options.exec || (options.dump_file && !options.inspection.needs_ending())) {
    const Inspection inspection(options.inspection, command);
    launch::become(command);
  }
  launch::end_like(run_and_watch(command, options.inspection));
}

}  // namespace stillpoint::command
