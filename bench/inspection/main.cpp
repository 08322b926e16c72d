// What inspecting costs.
//
//   bench_inspection cost PERCENT [RUNS [FILTER...]]   other benchmarks, with and without it
//   bench_inspection why PERCENT                       snapshots of ten million objects
#include <algorithm>
#include <iostream>

#include "catalog.hpp"
#include "launch/contest.hpp"
#include "launch/text.hpp"

namespace stillpoint::bench {
namespace {

namespace fs = std::filesystem;
using launch::figure;

fs::path home() { return launch::own_executable().parent_path(); }
std::string command_path() { return home() / "../bin/stillpoint"; }

void require_success(const launch::Outcome& outcome, const std::string& what) {
  if (outcome.interruption != 0) launch::end_like({.signal = outcome.interruption});
  if (!outcome.ending.succeeded())
    throw std::runtime_error(what + " ended with " + describe(outcome.ending));
}

// The first includes the command's work afterwards. The second has no snapshot at exit, whose time
// is in the other table. The plain run comes twice, to show the noise.
std::vector<std::string> measure_cost(const Benchmark& benchmark, int runs) {
  const std::vector<launch::Contestant> contestants{
      {"plain", {{"RUN_OPTIONS", ""}}},
      {"stats and trace", {{"RUN_OPTIONS", "--stats --trace /dev/null"}}},
      {"sampling", {{"RUN_OPTIONS", ""}, {"STILLPOINT_SAMPLE_BYTES", "524288"}}},
      {"plain again", {{"RUN_OPTIONS", ""}}}};
  launch::Command command = benchmark.command;
  command.arguments.insert(command.arguments.begin(),
                           {"sh", "-c", R"(exec "$0" run $RUN_OPTIONS -- "$@")", command_path()});
  std::vector<std::vector<double>> seconds(contestants.size());
  hold_contest(command, launch::ScratchFile(), contestants, runs, [&](const launch::Trial& trial) {
    require_success(trial.outcome, benchmark.name);
    seconds[trial.contestant].push_back(trial.outcome.wall_seconds);
  });
  std::vector<std::string> row{benchmark.name, figure(launch::median(seconds[0])) + " s"};
  for (std::size_t i = 1; i < seconds.size(); ++i) {
    std::ranges::transform(seconds[i], seconds[0], seconds[i].begin(), std::divides());
    char text[32];
    std::snprintf(text, sizeof text, "%+.1f%%", 100 * (launch::median(seconds[i]) - 1));
    row.emplace_back(text);
  }
  return row;
}

launch::Table cost(int percent, int runs, std::vector<std::string> filters) {
  if (filters.empty()) {
    filters = {
        "allocation/trees",      "allocation/lists", "allocation/cache", "allocation/threads-2",
        "allocation/free-local", "guile-compiler",   "crystal-json",     "ecl-objects"};
  }
  const Catalog catalog = default_catalog(percent);
  const std::vector<Benchmark> benchmarks = catalog.select(filters);
  catalog.prepare(benchmarks);
  launch::Table table{{"Benchmark", "Plain", "Stats and trace", "Sampling", "Plain again"}};
  for (const Benchmark& benchmark : benchmarks) {
    launch::show_progress("inspection/cost: " + benchmark.name);
    table.push_back(measure_cost(benchmark, runs));
  }
  return table;
}

launch::Table why(int percent) {
  const launch::ScratchFolder folder;
  const std::string file = folder.path() / "snapshot";
  const std::string objects = std::to_string(100'000LL * percent);
  launch::Table table{{objects + " objects", "Snapshot", "File", "why", "Its peak memory"}};
  for (const std::string shape : {"list", "tree", "graph"}) {
    launch::show_progress("inspection/why: " + shape);
    const launch::ScratchFile seconds, answer;
    require_success(launch::run({{home() / "inspection_large_heap", shape, objects, file}},
                                {.output = &seconds}),
                    "the snapshot");
    const launch::Outcome outcome =
        launch::run({{command_path(), "why", file}}, {.output = &answer});
    require_success(outcome, "why");
    if (answer.read(0, 4096).find("static variable root") == std::string::npos) {
      throw std::runtime_error("why did not name the root");
    }
    table.push_back({shape, figure(std::stod(seconds.tail(64))) + " s",
                     figure(static_cast<double>(fs::file_size(file)) / (1 << 20)) + " MiB",
                     figure(outcome.wall_seconds) + " s", figure(outcome.peak_mebibytes) + " MiB"});
  }
  return table;
}

}  // namespace
}  // namespace stillpoint::bench

int main(int argc, char** argv) {
  using namespace stillpoint;
  constexpr int kDefaultRuns = 9;
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() < 2) throw std::runtime_error("expected cost or why, and a percentage");
    const int percent = std::stoi(words[1]);
    const launch::Table table =
        words[0] == "why"
            ? bench::why(percent)
            : bench::cost(percent, words.size() > 2 ? std::stoi(words[2]) : kDefaultRuns,
                          {argv + std::min(argc, 4), argv + argc});
    launch::clear_progress();
    std::cout << launch::markdown(table);
  } catch (const std::exception& error) {
    std::cerr << "bench_inspection: " << error.what() << '\n';
    return 1;
  }
}
