// Contests between ways of doing one thing. Each contestant runs in a process of its own, they
// take turns, and the medians are compared.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace stillpoint::bench {

// Microseconds. A contest with one title uses only the first.
using Times = std::array<double, 2>;

struct Contestant {
  std::string name;
  std::function<Times()> measure;
};

// The first contestant is Stillpoint. Prints a line for each title.
void hold_contest(const std::vector<std::string>& titles, const std::vector<Contestant>& field);

// The medians of `count` rounds, after one to warm up.
Times median_of(int count, const std::function<Times()>& round);

class Stopwatch {
 public:
  double microseconds() const {
    return std::chrono::duration<double, std::micro>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The time of one call, for things too quick to time singly.
Times time_batches(int calls, auto&& call) {
  return median_of(9, [&] {
    const Stopwatch watch;
    for (int turn = 0; turn < calls; ++turn) call();
    return Times{watch.microseconds() / calls};
  });
}

void compare_stops();
void compare_teams();

}  // namespace stillpoint::bench
