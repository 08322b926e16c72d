#include "catalog.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

namespace stillpoint::bench {
namespace {

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

Kind parse_kind(const std::string& word) {
  const std::map<std::string, Kind> kinds{{"timed", Kind::kTimed},
                                          {"brief", Kind::kBrief},
                                          {"figures", Kind::kFigures},
                                          {"report", Kind::kReport}};
  if (!kinds.contains(word)) throw std::runtime_error("unknown kind of benchmark: " + word);
  return kinds.at(word);
}

launch::Environment workload_environment(const Catalog& catalog) {
  return {{"OUT", std::filesystem::absolute(catalog.workloads)},
          {"WORKLOAD_PERCENT", std::to_string(catalog.percent)}};
}

void add_programs(const Catalog& catalog, std::vector<Benchmark>& all) {
  enum { kSuite, kName, kKind, kCommand };
  for (const std::string& line : split(read_file(catalog.programs), '\n')) {
    std::vector<std::string> cells = split(line, '\t');
    std::ranges::replace(cells, std::string("{percent}"), std::to_string(catalog.percent));
    all.push_back({cells.at(kSuite),
                   cells.at(kName),
                   parse_kind(cells.at(kKind)),
                   {.arguments{cells.begin() + kCommand, cells.end()}}});
  }
}

void add_clients(const Catalog& catalog, std::vector<Benchmark>& all) {
  enum { kName, kPackages, kBuild, kRun, kExpected };
  const std::vector<std::string> lines = split(read_file(catalog.clients / "workloads.tsv"), '\n');
  for (std::size_t i = 1; i < lines.size(); ++i) {
    const std::vector<std::string> cells = split(lines[i], '\t');
    all.push_back({kClientSuite,
                   cells.at(kName),
                   Kind::kTimed,
                   {{"sh", "-c", cells.at(kRun)}, workload_environment(catalog), catalog.clients}});
    if (catalog.percent == kFullSize) {
      all.back().expected_output = read_file(catalog.clients / cells.at(kExpected));
    }
  }
}

bool matches(const Benchmark& benchmark, const std::string& filter) {
  // "clients/crystal-fibers" names exactly one.
  if (filter.find('/') != std::string::npos)
    return filter == benchmark.suite + "/" + benchmark.name;
  return benchmark.suite == filter || benchmark.name.find(filter) != std::string::npos;
}

}  // namespace

std::vector<Benchmark> Catalog::select(const std::vector<std::string>& filters) const {
  std::vector<Benchmark> all;
  add_programs(*this, all);
  add_clients(*this, all);
  if (filters.empty()) return all;
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(all, [&](const Benchmark& one) { return matches(one, filter); })) {
      throw std::runtime_error("no suite or benchmark matches " + filter + "; try --list");
    }
  }
  std::erase_if(all, [&](const Benchmark& one) {
    return std::ranges::none_of(filters, [&](const auto& filter) { return matches(one, filter); });
  });
  return all;
}

void Catalog::prepare(const std::vector<Benchmark>& benchmarks) const {
  launch::Command build{{clients / "build", workloads}, workload_environment(*this)};
  const std::size_t without_names = build.arguments.size();
  for (const Benchmark& benchmark : benchmarks) {
    if (benchmark.suite == kClientSuite) build.arguments.push_back(benchmark.name);
  }
  if (build.arguments.size() > without_names && !launch::run(build).ending.succeeded()) {
    throw std::runtime_error("cannot build the client workloads");
  }
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Catalog default_catalog(int percent) {
  const std::filesystem::path source = STILLPOINT_SOURCE_DIR;
  return {launch::own_executable().parent_path() / "../bench/catalog.tsv", source / "bench/clients",
          source / "build/workloads", percent};
}

}  // namespace stillpoint::bench
