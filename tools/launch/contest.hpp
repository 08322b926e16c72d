// Measures one command on several collectors.
//
// A machine's speed drifts, so the contestants take turns, in an order that rotates, and only
// figures from the same contest are compared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launch/process.hpp"

namespace stillpoint::launch {

struct Contestant {
  std::string name;
  Environment environment{};
  bool one_cpu = false;
};

struct Trial {
  std::size_t contestant = 0;  // An index.
  int round = 0;
  Outcome outcome{};
  std::optional<bool> used_stillpoint{};  // Known in the first round, which alone pays for asking.
  ScratchFile output{};
  ScratchFile errors{};
};

// Runs `command` once a round for each contestant, always on the same input; the first contestant
// begins. If the user interrupts, this process ends by the same signal.
void hold_contest(const Command& command, const ScratchFile& input,
                  std::span<const Contestant> contestants, int rounds,
                  const std::function<void(Trial)>& on_trial);

// Counted from one. Nothing if the contents are equal.
std::optional<std::uint64_t> first_different_line(const ScratchFile& a, const ScratchFile& b);

double median(std::vector<double> samples);

}  // namespace stillpoint::launch
