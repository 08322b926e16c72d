// One benchmark's contest.
#pragma once

#include <filesystem>
#include <vector>

#include "catalog.hpp"
#include "results.hpp"

namespace stillpoint::bench {

struct Plan {
  std::vector<Comparison> comparisons;
  std::filesystem::path stillpoint;   // Our libgc.so.1.
  std::filesystem::path newer_libgc;  // Another contender for "best", or empty.
  int runs = 3;
};

// Throws if a run fails, prints the wrong output or turns out to be on the wrong collector.
Results measure(const Benchmark& benchmark, const Plan& plan);

}  // namespace stillpoint::bench
