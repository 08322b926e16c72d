// What was measured, and the file that gathers it when the benchmarks are run in parts.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace stillpoint::bench {

// The conditions under which Stillpoint meets libgc.
struct Comparison {
  std::string_view key;
  std::string_view title;
  bool against_best = false;
  bool untracked = false;
  bool one_cpu = false;
};
inline constexpr std::array kComparisons{
    Comparison{.key = "libgc", .title = "against the system's libgc"},
    Comparison{.key = "best", .title = "against libgc at its best", .against_best = true},
    Comparison{.key = "untracked", .title = "without written-page tracking", .untracked = true},
    Comparison{.key = "one-cpu", .title = "both pinned to one CPU", .one_cpu = true},
};

// The samples of one quantity, of which less is better.
struct Measure {
  std::string name;
  std::string unit;
  std::vector<double> libgc;
  std::vector<double> stillpoint;

  // libgc's median over ours.
  double gain() const;
};

// One benchmark in one comparison. Both sides come from the same contest.
struct Result {
  std::string suite;
  std::string name;
  std::string comparison;  // A key.
  std::string rival;       // Which libgc.
  Measure time;
  Measure cpu;
  Measure memory;
  std::vector<Measure> figures;  // The program's own. If there are any, they are the point.
};
using Results = std::vector<Result>;

Results subset(const Results& results, std::string_view suite, std::string_view comparison);
double geometric_mean(const std::vector<double>& values);

// A missing file holds no results.
Results load(const std::filesystem::path& file);
void save(const Results& results, const std::filesystem::path& file);

// Replaces the earlier result of the same benchmark and comparison, if any.
void merge(Results& results, const Result& result);

std::string tables(const Results& results);  // Markdown.
std::string chart(const Results& results);   // SVG.

}  // namespace stillpoint::bench
