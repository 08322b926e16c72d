#pragma once

#include <stillpoint/workers.hpp>

#include "threads/support.hpp"

namespace stillpoint::test {

inline unsigned indices_run(WorkerTeam& team, unsigned helpers) {
  std::atomic<unsigned> bits = 0;
  team.run_on_all(helpers, [&](unsigned index) { bits += 1U << index; });
  return bits;
}

// On Windows a join does not wait for the thread's own exit, which needs the loader.
inline void expect_joined(const std::string& name) {
  if (kOnWindows) eventually([&] { return threads_named(name) == 0; });
  EXPECT_EQ(threads_named(name), 0);
}

}  // namespace stillpoint::test
