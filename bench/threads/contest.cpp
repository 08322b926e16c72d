#include "contest.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace stillpoint::bench {
namespace {

constexpr std::size_t kTurns = 5;

Times medians(std::vector<Times> samples) {
  Times result;
  for (std::size_t column = 0; column < result.size(); ++column) {
    std::ranges::sort(samples, {}, [&](const Times& times) { return times[column]; });
    result[column] = samples[samples.size() / 2][column];
  }
  return result;
}

Times measure_in_child(const Contestant& contestant) {
  static auto* const shared = static_cast<Times*>(
      mmap(nullptr, sizeof(Times), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = fork();
  if (child == 0) {
    *shared = contestant.measure();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) {
    std::fprintf(stderr, "%s failed with status %d\n", contestant.name.c_str(), status);
    std::exit(1);
  }
  return *shared;
}

}  // namespace

Times median_of(int count, const std::function<Times()>& round) {
  round();
  std::vector<Times> samples(count);
  std::ranges::generate(samples, round);
  return medians(samples);
}

void hold_contest(const std::vector<std::string>& titles, const std::vector<Contestant>& field) {
  std::vector<std::vector<Times>> samples(field.size());
  for (std::size_t turn = 0; turn < kTurns * field.size(); ++turn) {
    const std::size_t next = (turn + turn / field.size()) % field.size();
    samples[next].push_back(measure_in_child(field[next]));
  }
  for (std::size_t column = 0; column < titles.size(); ++column) {
    const double ours = medians(samples[0])[column];
    std::printf("%-44s %9.3f us", titles[column].c_str(), ours);
    for (std::size_t peer = 1; peer < field.size(); ++peer) {
      const double theirs = medians(samples[peer])[column];
      std::printf("   %-6s %9.3f us %6.2fx", field[peer].name.c_str(), theirs, theirs / ours);
    }
    std::printf("\n");
  }
  std::fflush(stdout);
}

}  // namespace stillpoint::bench

int main(int count, char** arguments) {
  const std::string which = count == 2 ? arguments[1] : "";
  if (which != "stops" && which != "teams") {
    std::fprintf(stderr, "usage: bench_threads stops|teams\n");
    return 2;
  }
  std::printf("%-44s %12s   peer, and how many times as long it takes\n", "", "Stillpoint");
  std::fflush(stdout);
  which == "stops" ? stillpoint::bench::compare_stops() : stillpoint::bench::compare_teams();
}
