#pragma once

#include <stillpoint/cpu.hpp>
#include <stillpoint/system.hpp>

#include <chrono>

namespace stillpoint {

// Spins until `done`, or for about `limit`, and says which. The shortest waits read no clock.
bool spin_until(auto&& done, std::chrono::nanoseconds limit) {
  constexpr int kTurnsPerClockReading = 16;
  if (limit <= std::chrono::nanoseconds::zero()) return done();
  for (std::chrono::nanoseconds start{};;) {
    for (int turn = 0; turn < kTurnsPerClockReading; ++turn) {
      if (done()) return true;
      cpu_relax();
    }
    const auto now = monotonic_time();
    if (start == std::chrono::nanoseconds::zero()) start = now;
    if (now - start >= limit) return done();
  }
}

}  // namespace stillpoint
