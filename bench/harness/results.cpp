#include "results.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "launch/contest.hpp"

namespace stillpoint::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Measure, name, unit, libgc, stillpoint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, suite, name, comparison, rival, time, cpu, memory,
                                   figures)

constexpr int kFormatVersion = 1;

double Measure::gain() const { return launch::median(libgc) / launch::median(stillpoint); }

Results subset(const Results& results, std::string_view suite, std::string_view comparison) {
  Results chosen = results;
  std::erase_if(chosen, [&](const Result& result) {
    return result.suite != suite || result.comparison != comparison;
  });
  return chosen;
}

double geometric_mean(const std::vector<double>& values) {
  double logarithms = 0;
  for (const double value : values) logarithms += std::log(value);
  return std::exp(logarithms / static_cast<double>(values.size()));
}

Results load(const std::filesystem::path& file) {
  if (!exists(file)) return {};
  const auto stored = nlohmann::json::parse(std::ifstream(file), nullptr, false);
  if (!stored.is_object() || stored.value("version", 0) != kFormatVersion) {
    throw std::runtime_error(file.string() + " is not a version 1 results file; remove it");
  }
  return stored.at("results");
}

void save(const Results& results, const std::filesystem::path& file) {
  const nlohmann::json stored{{"version", kFormatVersion}, {"results", results}};
  if (!(std::ofstream(file) << stored.dump(1) << '\n' << std::flush)) {
    throw std::runtime_error("cannot write " + file.string());
  }
}

void merge(Results& results, const Result& result) {
  const auto earlier = std::ranges::find_if(results, [&](const Result& other) {
    return other.suite == result.suite && other.name == result.name &&
           other.comparison == result.comparison;
  });
  if (earlier == results.end()) {
    results.push_back(result);
  } else {
    *earlier = result;
  }
}

}  // namespace stillpoint::bench
