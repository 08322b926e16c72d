// A sampling profiler. It holds one thread at a time, so the others run on.
#pragma once

#include <deque>
#include <thread>

#include "function.hpp"

namespace pebble {

// Samples for as long as it lives, then reports on standard error.
class Profiler {
 public:
  explicit Profiler(const std::deque<Function>& functions);
  ~Profiler();

 private:
  const std::deque<Function>& functions_;
  std::jthread sampler_;
};

}  // namespace pebble
