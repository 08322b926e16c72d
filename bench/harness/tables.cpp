#include <algorithm>
#include <utility>

#include "catalog.hpp"
#include "launch/contest.hpp"
#include "launch/text.hpp"
#include "results.hpp"

namespace stillpoint::bench {
namespace {

using launch::median;
using launch::ratio;

constexpr double kNoise = 1.05;
constexpr double kMemoryFactor = 1.1;
constexpr double kMemoryAllowanceMebibytes = 8;

std::string amount(const std::vector<double>& samples, const std::string& unit) {
  return launch::figure(median(samples)) + " " + unit;
}

std::string gain_cell(const Measure& measure) {
  return (measure.gain() * kNoise < 1 ? "SLOWER " : "") + ratio(measure.gain());
}

// The bound is set by libgc as programs meet it, not by a tuned one.
std::string memory_cell(const Measure& memory, const Comparison& comparison) {
  const double bound = kMemoryFactor * median(memory.libgc) + kMemoryAllowanceMebibytes;
  const bool over = !comparison.against_best && median(memory.stillpoint) > bound;
  return (over ? "OVER " : "") + launch::figure(median(memory.libgc)) + " / " +
         launch::figure(median(memory.stillpoint));
}

std::string table(const Results& results, const Comparison& comparison) {
  launch::Table rows{
      {"Benchmark", "libgc", "Stillpoint", "Speed-up", "In CPU time", "Peak MiB: libgc / ours"}};
  if (comparison.against_best) rows[0].emplace_back("Best tuning");
  std::vector<double> gains, cpu_gains;
  for (const Result& result : results) {
    const bool whole_program = result.figures.empty();
    bool first = true;
    for (const Measure& measure : whole_program ? std::vector{result.time} : result.figures) {
      rows.push_back({whole_program ? result.name : result.name + ": " + measure.name,
                      amount(measure.libgc, measure.unit), amount(measure.stillpoint, measure.unit),
                      gain_cell(measure), whole_program ? ratio(result.cpu.gain()) : "",
                      std::exchange(first, false) ? memory_cell(result.memory, comparison) : ""});
      if (comparison.against_best) rows.back().push_back(result.rival);
      gains.push_back(measure.gain());
    }
    if (whole_program) cpu_gains.push_back(result.cpu.gain());
  }
  // Pauses and total times are not things to average.
  if (gains.size() > 1 && results.front().suite != kPauseSuite) {
    rows.push_back({"Geometric mean", "", "", ratio(geometric_mean(gains)),
                    cpu_gains.empty() ? "" : ratio(geometric_mean(cpu_gains))});
  }
  return launch::markdown(rows);
}

}  // namespace

std::string tables(const Results& results) {
  std::vector<std::string> suites;
  for (const Result& result : results) {
    if (std::ranges::count(suites, result.suite) == 0) suites.push_back(result.suite);
  }
  std::string text;
  for (const std::string& suite : suites) {
    for (const Comparison& comparison : kComparisons) {
      const Results chosen = subset(results, suite, comparison.key);
      if (chosen.empty()) continue;
      text.append("### ").append(suite).append(", ").append(comparison.title).append("\n\n");
      text.append(table(chosen, comparison)).append("\n");
    }
  }
  return text;
}

}  // namespace stillpoint::bench
