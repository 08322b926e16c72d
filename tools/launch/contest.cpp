#include "launch/contest.hpp"

#include <algorithm>

#include "launch/injection.hpp"
#include "launch/text.hpp"

namespace stillpoint::launch {
namespace {

void run_trial(Command command, const ScratchFile& input, const Contestant& contestant,
               Trial& trial) {
  command.environment.insert(contestant.environment.begin(), contestant.environment.end());
  command.one_cpu = contestant.one_cpu;
  std::optional<UseWatch> watch;
  if (trial.round == 0) watch.emplace(command.environment);
  trial.outcome = run(command, {&input, &trial.output, &trial.errors});
  if (watch) trial.used_stillpoint = watch->saw_use();
}

}  // namespace

void hold_contest(const Command& command, const ScratchFile& input,
                  std::span<const Contestant> contestants, int rounds,
                  const std::function<void(Trial)>& on_trial) {
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < contestants.size(); ++turn) {
      Trial trial{.contestant = (turn + round) % contestants.size(), .round = round};
      run_trial(command, input, contestants[trial.contestant], trial);
      if (trial.outcome.interruption != 0) {
        clear_progress();
        end_like({.signal = trial.outcome.interruption});
      }
      on_trial(std::move(trial));
    }
  }
}

std::optional<std::uint64_t> first_different_line(const ScratchFile& a, const ScratchFile& b) {
  constexpr std::size_t kChunk = 16384;
  std::uint64_t line = 1;
  for (std::uint64_t offset = 0;; offset += kChunk) {
    const std::string left = a.read(offset, kChunk);
    const std::string right = b.read(offset, kChunk);
    line += std::count(left.begin(), std::ranges::mismatch(left, right).in1, '\n');
    if (left != right) return line;
    if (left.size() < kChunk) return std::nullopt;
  }
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace stillpoint::launch
