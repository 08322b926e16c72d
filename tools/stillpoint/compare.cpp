#include "compare.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include "launch/contest.hpp"
#include "launch/injection.hpp"
#include "launch/program.hpp"
#include "launch/text.hpp"

namespace stillpoint::command {
namespace {

using launch::Outcome;
using launch::Trial;

enum Side : std::size_t { kLibgc, kStillpoint };
constexpr std::array kSideNames{"libgc", "Stillpoint"};
constexpr std::array kSideKeys{"libgc", "stillpoint"};

struct Measure {
  const char* label;
  const char* key;
  double Outcome::* value;
};
constexpr std::array kMeasures{
    Measure{"Time (s)", "wall_seconds", &Outcome::wall_seconds},
    Measure{"CPU (s)", "cpu_seconds", &Outcome::cpu_seconds},
    Measure{"Peak memory (MiB)", "peak_mebibytes", &Outcome::peak_mebibytes},
};

// Makes the whole comparison meaningless.
struct Unsound : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string last_words(const Trial& trial) {
  constexpr std::size_t kBytes = 2000;
  std::string text = trial.errors.tail(kBytes);
  if (text.ends_with('\n')) text.pop_back();
  return text.empty() ? text : "; its standard error ended:\n" + text;
}

// Every run is held against the first one on libgc.
class Comparison {
 public:
  explicit Comparison(std::string program) : program_(std::move(program)) {}

  void add(Trial trial) {
    check_soundness(trial);
    outcomes_[trial.contestant].push_back(trial.outcome);
    if (!reference_) {
      reference_.emplace(std::move(trial));
    } else if (!different_line_[trial.contestant]) {
      different_line_[trial.contestant] = first_different_line(reference_->output, trial.output);
    }
  }

  std::vector<double> samples(Side side, const Measure& measure) const {
    std::vector<double> values;
    values.reserve(outcomes_[side].size());
    for (const Outcome& outcome : outcomes_[side]) values.push_back(outcome.*measure.value);
    return values;
  }

  launch::Ending ending() const { return outcomes_[kLibgc].front().ending; }

  // "same", "different", or "varies" when libgc does not agree with itself.
  std::string output() const {
    if (different_line_[kLibgc]) return "varies";
    return different_line_[kStillpoint] ? "different" : "same";
  }

  std::optional<std::uint64_t> different_line() const {
    return different_line_[kLibgc] ? different_line_[kLibgc] : different_line_[kStillpoint];
  }

 private:
  void check_soundness(const Trial& trial) const {
    if (trial.contestant == kLibgc && trial.used_stillpoint == true) {
      throw Unsound(program_ +
                    " uses Stillpoint already, by LD_PRELOAD, LD_LIBRARY_PATH or its RPATH, so "
                    "there is nothing to compare it with");
    }
    if (reference_ && trial.outcome.ending != ending()) {
      throw Unsound(program_ + " ended with " + describe(ending()) + " on libgc, then with " +
                    describe(trial.outcome.ending) + " on " + kSideNames[trial.contestant] +
                    last_words(trial));
    }
    if (trial.contestant == kStillpoint && trial.used_stillpoint == false) {
      throw Unsound(program_ +
                    " never used the collector: " + launch::explain_unused_collector(program_) +
                    (ending().succeeded() ? "" : last_words(trial)));
    }
  }

  std::string program_;
  std::optional<Trial> reference_;
  std::array<std::vector<Outcome>, 2> outcomes_;
  std::array<std::optional<std::uint64_t>, 2> different_line_;
};

std::string spread(const std::vector<double>& samples) {
  const auto [least, most] = std::ranges::minmax(samples);
  std::string text = launch::figure(launch::median(samples));
  if (samples.size() > 1) text += " (" + launch::figure(least) + "-" + launch::figure(most) + ")";
  return text;
}

std::string as_text(const Comparison& comparison, int runs) {
  launch::Table table{{runs == 1 ? "One run" : "Median of " + std::to_string(runs) + " runs",
                       kSideNames[kLibgc], kSideNames[kStillpoint], "Stillpoint is"}};
  for (const Measure& measure : kMeasures) {
    const auto theirs = comparison.samples(kLibgc, measure);
    const auto ours = comparison.samples(kStillpoint, measure);
    const double gain = launch::median(theirs) / launch::median(ours);
    const bool is_size = measure.value == &Outcome::peak_mebibytes;
    table.push_back({measure.label, spread(theirs), spread(ours),
                     gain >= 1 ? launch::ratio(gain) + (is_size ? " smaller" : " faster")
                               : launch::ratio(1 / gain) + (is_size ? " larger" : " slower")});
  }
  std::string text = launch::markdown(table) + "\n";
  if (const auto line = comparison.different_line()) {
    text += comparison.output() == "varies" ? "The output varies between runs on libgc itself"
                                            : "The output DIFFERS on Stillpoint";
    text += ", first at line " + std::to_string(*line) + ".\n";
  } else {
    text += "The output matched.\n";
  }
  if (!comparison.ending().succeeded()) {
    text += "Every run ended with " + describe(comparison.ending()) + ".\n";
  }
  return text;
}

std::string as_json(const Comparison& comparison, const CompareOptions& options) {
  nlohmann::ordered_json report{{"version", 1},
                                {"command", options.command},
                                {"output", comparison.output()},
                                {"exit_status", comparison.ending().status},
                                {"signal", comparison.ending().signal}};
  if (const auto line = comparison.different_line()) report["first_different_line"] = *line;
  for (const Side side : {kLibgc, kStillpoint}) {
    for (const Measure& measure : kMeasures) {
      report[kSideKeys[side]][measure.key] = comparison.samples(side, measure);
    }
  }
  return report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

void explain_wait_for_input() {
  std::fputs("stillpoint: reading standard input to replay in each run; for none, add </dev/null\n",
             stderr);
}

}  // namespace

int compare(const CompareOptions& options) {
  std::array<launch::Contestant, 2> sides{{{kSideNames[kLibgc]}, {kSideNames[kStillpoint]}}};
  launch::inject(launch::find_own_library(launch::kCollectorLibrary),
                 sides[kStillpoint].environment);
  const auto input = launch::ScratchFile::from_standard_input(explain_wait_for_input);

  Comparison comparison(options.command.front());
  const std::string of_runs = " of " + std::to_string(options.runs) + " on ";
  launch::show_progress("Starting run 1" + of_runs + kSideNames[kLibgc]);
  try {
    hold_contest({options.command}, input, sides, options.runs, [&](Trial trial) {
      launch::show_progress("Run " + std::to_string(trial.round + 1) + of_runs +
                            kSideNames[trial.contestant] + " took " +
                            launch::figure(trial.outcome.wall_seconds) + " s");
      comparison.add(std::move(trial));
    });
  } catch (const Unsound& problem) {
    launch::clear_progress();
    std::fprintf(stderr, "stillpoint: %s\n", problem.what());
    return 1;
  }
  launch::clear_progress();
  const std::string report =
      options.json ? as_json(comparison, options) : as_text(comparison, options.runs);
  if (std::fputs(report.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the report");
  }
  return comparison.output() == "different" ? 1 : 0;
}

}  // namespace stillpoint::command
