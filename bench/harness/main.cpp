// The program behind `./dev bench`.
#include <CLI/CLI.hpp>

#include <fstream>
#include <iostream>

#include "catalog.hpp"
#include "launch/injection.hpp"
#include "launch/text.hpp"
#include "measure.hpp"
#include "results.hpp"

namespace stillpoint::bench {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<std::string> filters;
  std::vector<std::string> comparisons{"libgc", "best"};
  Catalog catalog;
  Plan plan;
  fs::path output;
  bool list = false;
  bool report = false;
};

void declare(CLI::App& app, Options& options) {
  const fs::path source = STILLPOINT_SOURCE_DIR;
  options.catalog = default_catalog();
  options.output = source / "build/results";
  std::vector<std::string> keys{"all"};
  for (const Comparison& comparison : kComparisons) keys.emplace_back(comparison.key);

  app.add_option("filters", options.filters, "Suites, parts of names, or SUITE/NAME; default all");
  app.add_option("-c,--compare", options.comparisons, "Comparisons, between commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(keys))
      ->capture_default_str();
  app.add_option("-n,--runs", options.plan.runs, "Runs of each contestant; the median counts")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  app.add_option("-p,--percent", options.catalog.percent, "Amount of work; only 100 is recorded")
      ->check(CLI::Range(1, 10000));
  app.add_option("--library", options.plan.stillpoint, "Another build of our libgc.so.1")
      ->check(CLI::ExistingFile);
  app.add_option("--newer-libgc", options.plan.newer_libgc, "A second libgc to try for 'best'")
      ->check(CLI::ExistingFile);
  app.add_option("--workloads", options.catalog.workloads, "Where to build the client workloads");
  app.add_option("-o,--output", options.output, "Folder for results.json, .md and .svg");
  app.add_flag("--list", options.list, "Name the benchmarks");
  app.add_flag("--report", options.report, "Run nothing; show all that has been recorded");
}

void complete_plan(Options& options) {
  const auto wants = [&](std::string_view key) {
    return std::ranges::find(options.comparisons, key) != options.comparisons.end();
  };
  for (const Comparison& comparison : kComparisons) {
    if (wants("all") || wants(comparison.key)) options.plan.comparisons.push_back(comparison);
  }
  if (options.plan.stillpoint.empty()) {
    options.plan.stillpoint = launch::find_own_library(launch::kCollectorLibrary);
  }
}

// Adds to what earlier runs recorded, and returns it all.
Results record(const Results& fresh, const fs::path& folder) {
  fs::create_directories(folder);
  Results all = load(folder / "results.json");
  for (const Result& result : fresh) merge(all, result);
  save(all, folder / "results.json");
  std::ofstream(folder / "results.md") << tables(all);
  std::ofstream(folder / "results.svg") << chart(all);
  return all;
}

void run_report(const Benchmark& benchmark) {
  launch::clear_progress();
  std::cout << "### " << benchmark.suite << ", " << benchmark.name << "\n\n" << std::flush;
  const launch::Outcome outcome = launch::run(benchmark.command);
  if (outcome.interruption != 0) launch::end_like({.signal = outcome.interruption});
  if (!outcome.ending.succeeded()) throw std::runtime_error(describe(outcome.ending));
  std::cout << '\n';
}

bool run_all(const std::vector<Benchmark>& benchmarks, const Options& options) {
  const bool recording = options.catalog.percent == kFullSize;
  Results results;
  bool all_passed = true;
  std::size_t started = 0;
  for (const Benchmark& benchmark : benchmarks) {
    const std::string title = benchmark.suite + "/" + benchmark.name;
    launch::show_progress("[" + std::to_string(++started) + "/" +
                          std::to_string(benchmarks.size()) + "] " + title);
    try {
      if (benchmark.kind == Kind::kReport) {
        run_report(benchmark);
        continue;
      }
      const Results fresh = measure(benchmark, options.plan);
      results.insert(results.end(), fresh.begin(), fresh.end());
      if (recording) record(fresh, options.output);
    } catch (const std::exception& error) {
      launch::clear_progress();
      std::cerr << title << " FAILED: " << error.what() << '\n';
      all_passed = false;
    }
  }
  launch::clear_progress();
  std::cout << tables(results) << std::flush;
  if (recording && !results.empty()) std::cerr << "Recorded in " << options.output.string() << '\n';
  return all_passed;
}

int harness(int argc, char** argv) {
  Options options;
  CLI::App app("Runs the same programs on libgc and on Stillpoint, in turns.", "./dev bench");
  declare(app, options);
  CLI11_PARSE(app, argc, argv);
  if (options.report) {
    std::cout << tables(record({}, options.output));
    return 0;
  }
  const std::vector<Benchmark> benchmarks = options.catalog.select(options.filters);
  if (options.list) {
    for (const Benchmark& one : benchmarks) std::cout << one.suite << '/' << one.name << '\n';
    return 0;
  }
  complete_plan(options);
  options.catalog.prepare(benchmarks);
  return run_all(benchmarks, options) ? 0 : 1;
}

}  // namespace
}  // namespace stillpoint::bench

int main(int argc, char** argv) {
  try {
    return stillpoint::bench::harness(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 2;
  }
}
