// The benchmarks there are.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "launch/process.hpp"

namespace stillpoint::bench {

enum class Kind {
  kTimed,    // The harness times the whole program on each collector.
  kBrief,    // The same, but so short that it takes a hundred times the runs.
  kFigures,  // It times itself, on each collector: lines of NAME, VALUE and UNIT between tabs,
             // less being better.
  kReport,   // It runs once, holds its own contest and prints its own table.
};

struct Benchmark {
  std::string suite;
  std::string name;
  Kind kind;
  launch::Command command;
  std::optional<std::string> expected_output{};
};

inline constexpr int kFullSize = 100;
inline constexpr const char* kAllocationSuite = "allocation";
inline constexpr const char* kClientSuite = "clients";
inline constexpr const char* kPauseSuite = "pause";

struct Catalog {
  std::filesystem::path programs;   // The list that CMake wrote.
  std::filesystem::path clients;    // The folder of workloads.tsv.
  std::filesystem::path workloads;  // Where those are built.
  int percent = kFullSize;

  // Each filter is a suite or part of a name; none means all. One that matches nothing throws.
  std::vector<Benchmark> select(const std::vector<std::string>& filters) const;

  // Builds what the client workloads among them need.
  void prepare(const std::vector<Benchmark>& benchmarks) const;
};

// That of the build tree which this program is in.
Catalog default_catalog(int percent = kFullSize);

std::vector<std::string> split(const std::string& text, char separator);

}  // namespace stillpoint::bench
