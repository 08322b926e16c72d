// An empty fork/join of two threads, beside libomp. Both wait until the worker has run.

#include <stillpoint/workers.hpp>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "contest.hpp"

// What clang compiles `#pragma omp parallel` into.
extern "C" {
struct OmpLocation {
  std::int32_t reserved_1, flags, reserved_2, reserved_3;
  const char* source;
};
void __kmpc_fork_call(OmpLocation*, std::int32_t count, void (*)(std::int32_t*, std::int32_t*),
                      ...);
void omp_set_num_threads(int);
}

namespace stillpoint::bench {
namespace {

using namespace std::chrono_literals;

// libomp's workers spin for 200 ms before they sleep. By default ours spin for 50 us.
constinit WorkerTeam frugal_team;
constinit WorkerTeam eager_team({.spin_time = 200ms});
WorkerTeam* team;

void fork_in_stillpoint() {
  if (team->run_on_all(1, [](unsigned) {}) != 1) std::abort();
}

void fork_in_libomp() {
  static OmpLocation location{0, 2, 0, 0, ";unknown;unknown;0;0;;"};
  __kmpc_fork_call(&location, 0, [](std::int32_t*, std::int32_t*) {});
}

void compare(const std::string& title, WorkerTeam& chosen,
             const std::function<Times(void (*)())>& measure) {
  const auto ours = [&] {
    team = &chosen;
    team->start(1, "bench");
    return measure(fork_in_stillpoint);
  };
  const auto theirs = [&] {
    omp_set_num_threads(2);
    return measure(fork_in_libomp);
  };
  hold_contest({title}, {{"Stillpoint", ours}, {"libomp", theirs}});
}

}  // namespace

void compare_teams() {
  compare("fork/join, hot", frugal_team,
          [](void (*fork_join)()) { return time_batches(10'000, fork_join); });
  for (const auto pause : {1ms, 20ms, 300ms}) {
    const auto after_pause = [=](void (*fork_join)()) {
      return median_of(std::clamp<int>(150ms / pause, 3, 50), [&] {
        std::this_thread::sleep_for(pause);
        const Stopwatch watch;
        fork_join();
        return Times{watch.microseconds()};
      });
    };
    const std::string title = "fork/join after " + std::to_string(pause.count()) + " ms";
    compare(title, frugal_team, after_pause);
    if (pause < 200ms) compare(title + ", spinning as long", eager_team, after_pause);
  }
}

}  // namespace stillpoint::bench
