#include "measure.hpp"

#include <algorithm>
#include <map>

#include "launch/contest.hpp"
#include "launch/injection.hpp"
#include "launch/text.hpp"

namespace stillpoint::bench {
namespace {

using launch::Contestant;
using launch::Trial;

constexpr std::size_t kOutputLimit = 65536;
constexpr int kRunsPerBriefRun = 100;
constexpr std::size_t kFinalists = 2;

struct Series {
  std::string name;
  std::string unit;
  std::vector<double> samples{};
};

// Wall time, CPU time, peak memory, then the program's own figures.
using Record = std::vector<Series>;
enum { kTime, kCpu, kMemory, kFirstFigure };

bool is_stillpoint(const Contestant& contestant) {
  return contestant.name.starts_with("Stillpoint");
}

// Runs the contestants and checks each run.
class Contest {
 public:
  Contest(const Benchmark& benchmark, const std::vector<Contestant>& contestants, int runs)
      : benchmark_(benchmark), expected_(benchmark.expected_output) {
    if (benchmark.kind == Kind::kBrief) runs *= kRunsPerBriefRun;
    hold_contest(benchmark.command, launch::ScratchFile(), contestants, runs,
                 [&](const Trial& trial) { add(contestants[trial.contestant], trial); });
  }

  const Record& record(const Contestant& contestant) const { return records_.at(contestant.name); }

  void sort_fastest_first(std::vector<Contestant>& contestants) const {
    std::ranges::sort(contestants, {}, [&](const Contestant& contestant) {
      return launch::median(record(contestant)[kTime].samples);
    });
  }

 private:
  void add(const Contestant& contestant, const Trial& trial) {
    const auto require = [&](bool condition, const std::string& problem) {
      if (condition) return;
      throw std::runtime_error("on " + contestant.name + ", " + problem + "\n" +
                               trial.errors.tail(2000));
    };
    const launch::Outcome& outcome = trial.outcome;
    require(outcome.ending.succeeded(), "it ended with " + describe(outcome.ending));
    require(trial.used_stillpoint != !is_stillpoint(contestant), "it used the wrong collector");

    const bool brief = benchmark_.kind == Kind::kBrief;
    const double scale = brief ? 1000 : 1;
    Record run{{"time", brief ? "ms" : "s", {outcome.wall_seconds * scale}},
               {"CPU", brief ? "ms" : "s", {outcome.cpu_seconds * scale}},
               {"peak memory", "MiB", {outcome.peak_mebibytes}}};
    std::string output = trial.output.read(0, kOutputLimit);
    if (benchmark_.kind == Kind::kFigures) output = extract_figures(output, run);
    if (!expected_) expected_ = output;
    require(output == *expected_, "it printed\n" + output + "instead of\n" + *expected_);

    const auto [entry, is_first] = records_.try_emplace(contestant.name, run);
    require(std::ranges::equal(run, records_.begin()->second, {}, &Series::name, &Series::name),
            "it printed other figures than before");
    for (std::size_t i = 0; !is_first && i < run.size(); ++i) {
      entry->second[i].samples.push_back(run[i].samples.front());
    }
  }

  // Returns the lines that are not figures.
  static std::string extract_figures(const std::string& output, Record& run) {
    std::string rest;
    for (const std::string& line : split(output, '\n')) {
      const std::vector<std::string> cells = split(line, '\t');
      if (cells.size() == 3) {
        run.push_back({cells[0], cells[2], {std::stod(cells[1])}});
      } else {
        rest.append(line).push_back('\n');
      }
    }
    return rest;
  }

  const Benchmark& benchmark_;
  std::optional<std::string> expected_;
  std::map<std::string, Record> records_;
};

// Every combination of version, parallel markers and a larger first heap.
std::vector<Contestant> tunings_of_libgc(const Plan& plan) {
  std::vector<Contestant> tunings{{"libgc"}};
  const auto add_choice = [&](const std::string& label, const launch::Environment& settings) {
    for (Contestant tuning : std::vector(tunings)) {
      tuning.name += label;
      tuning.environment.insert(settings.begin(), settings.end());
      tunings.push_back(tuning);
    }
  };
  if (!plan.newer_libgc.empty()) {
    launch::Environment newer;
    launch::inject(plan.newer_libgc, newer);
    add_choice(" (newer)", newer);
  }
  add_choice(", markers", {{"BENCH_START_MARKERS", "1"}});
  add_choice(", 8 MiB", {{"GC_INITIAL_HEAP_SIZE", "8M"}});
  return tunings;
}

// One qualifying round picks those worth the full number of runs.
std::vector<Contestant> finalists_for_best(const Benchmark& benchmark, const Plan& plan) {
  std::vector<Contestant> tunings = tunings_of_libgc(plan);
  Contest(benchmark, tunings, 1).sort_fastest_first(tunings);
  tunings.resize(kFinalists);
  return tunings;
}

struct Pairing {
  Comparison comparison;
  std::vector<Contestant> rivals;  // The fastest of them counts.
  Contestant ours;
};

Pairing pair_up(const Benchmark& benchmark, const Plan& plan, const Comparison& comparison) {
  const std::string where = comparison.one_cpu ? " on one CPU" : "";
  Pairing pairing{comparison,
                  {{"libgc" + where, {}, comparison.one_cpu}},
                  {"Stillpoint" + where, {}, comparison.one_cpu}};
  launch::inject(plan.stillpoint, pairing.ours.environment);
  if (comparison.untracked) {
    pairing.ours.name += " untracked";
    pairing.ours.environment["STILLPOINT_TRACKING"] = "off";
  }
  if (comparison.against_best) {
    for (Contestant& one : finalists_for_best(benchmark, plan)) pairing.rivals.push_back(one);
  }
  return pairing;
}

Result conclude(const Benchmark& benchmark, Pairing pairing, const Contest& contest) {
  contest.sort_fastest_first(pairing.rivals);
  const Contestant& rival = pairing.rivals.front();
  const Record& theirs = contest.record(rival);
  const Record& ours = contest.record(pairing.ours);
  std::vector<Measure> all;
  all.reserve(ours.size());
  for (std::size_t i = 0; i < ours.size(); ++i) {
    all.push_back({ours[i].name, ours[i].unit, theirs[i].samples, ours[i].samples});
  }
  return {benchmark.suite,
          benchmark.name,
          std::string(pairing.comparison.key),
          rival.name,
          all[kTime],
          all[kCpu],
          all[kMemory],
          {all.begin() + kFirstFigure, all.end()}};
}

}  // namespace

Results measure(const Benchmark& benchmark, const Plan& plan) {
  std::vector<Pairing> pairings;
  std::vector<Contestant> contestants;
  const auto enter = [&](const Contestant& contestant) {
    if (std::ranges::count(contestants, contestant.name, &Contestant::name) == 0) {
      contestants.push_back(contestant);
    }
  };
  for (const Comparison& comparison : plan.comparisons) {
    // Other programs choose their markers and first heap themselves.
    if (comparison.against_best && benchmark.suite != kAllocationSuite) continue;
    pairings.push_back(pair_up(benchmark, plan, comparison));
    std::ranges::for_each(pairings.back().rivals, enter);
    enter(pairings.back().ours);
  }
  const Contest contest(benchmark, contestants, plan.runs);
  Results results;
  for (const Pairing& pairing : pairings) results.push_back(conclude(benchmark, pairing, contest));
  return results;
}

}  // namespace stillpoint::bench
