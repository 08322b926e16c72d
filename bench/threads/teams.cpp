// An empty fork/join of two threads, beside libomp. Like libomp, run_on_all waits until the
// worker has run and leaves it spinning. run does neither, so it pays for a wake-up call.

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

constinit WorkerTeam team;

void run_on_all() {
  if (team.run_on_all(1, [](unsigned) {}) != 1) std::abort();
}

void run() {
  team.run(1, [](unsigned) {});
}

void fork_in_libomp() {
  static OmpLocation location{0, 2, 0, 0, ";unknown;unknown;0;0;;"};
  __kmpc_fork_call(&location, 0, [](std::int32_t*, std::int32_t*) {});
}

void compare(const std::string& title, void (*fork_in_stillpoint)(),
             const std::function<Times(void (*)())>& measure) {
  const auto ours = [&] {
    team.start(1, "bench");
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
  compare("fork/join, hot", run_on_all,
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
    compare(title, run_on_all, after_pause);
    if (pause == 1ms) compare(title + ", run()", run, after_pause);
  }
}

}  // namespace stillpoint::bench
