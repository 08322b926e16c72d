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

constexpr int kHotCalls = 10'000;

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

using Measure = std::function<Times(void (*fork_join)())>;

std::vector<Contestant> field_for(void (*fork_in_stillpoint)(), const Measure& measure) {
  const auto ours = [=] {
    team.start(1, "bench");
    return measure(fork_in_stillpoint);
  };
  const auto theirs = [=] {
    omp_set_num_threads(2);
    return measure(fork_in_libomp);
  };
  return {{"Stillpoint", ours}, {"libomp", theirs}};
}

// One word going to another CPU and back, which no fork/join can beat by much. Its cost varies
// severalfold with the distance between the two.
Times ping_pong() {
  static std::atomic<unsigned> word;
  std::thread([] {
    for (;; ++word) {
      while (word.fetch_add(0) % 2 == 0) cpu_relax();
    }
  }).detach();
  return time_batches(kHotCalls, [] {
    for (++word; word.fetch_add(0) % 2 != 0;) cpu_relax();
  });
}

void compare_hot() {
  auto field =
      field_for(run_on_all, [](void (*fork_join)()) { return time_batches(kHotCalls, fork_join); });
  if (usable_cpu_count() > 1) field.push_back({"floor", ping_pong});
  hold_contest({"fork/join, hot"}, field);
}

}  // namespace

void compare_teams() {
  compare_hot();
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
    hold_contest({title}, field_for(run_on_all, after_pause));
    if (pause == 1ms) hold_contest({title + ", run()"}, field_for(run, after_pause));
  }
}

}  // namespace stillpoint::bench
