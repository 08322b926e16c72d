#include "profiler.hpp"

#include <algorithm>
#include <cstdio>

namespace pebble {
namespace {

using namespace stillpoint;

// The thread may hold malloc's lock, so this must not allocate.
void take_sample(const StoppedThread& stopped) {
  const ThreadState state = stopped.thread().state();
  if (state == ThreadState::kBlocking || state == ThreadState::kDormant) return;
  for (StackWalker walker(stopped); walker.next();) {
    if (walker.frame().kind() != FrameKind::kManaged) continue;
    ++Function::of(walker.frame())->samples;
    return;
  }
}

void sample_until(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    handshake_all(take_sample);
  }
}

}  // namespace

Profiler::Profiler(const std::deque<Function>& functions)
    : functions_(functions), sampler_(sample_until) {}

Profiler::~Profiler() {
  sampler_.request_stop();
  run_blocking([&] { sampler_.join(); });  // It may be waiting for this thread.

  std::vector<std::pair<unsigned, std::string>> rows;
  for (const Function& function : functions_) {
    if (function.samples != 0) rows.emplace_back(function.samples, function.name);
  }
  std::ranges::sort(rows, std::greater());
  std::fprintf(stderr, "samples  function\n");
  for (const auto& [samples, name] : rows) std::fprintf(stderr, "%7u  %s\n", samples, name.c_str());
}

}  // namespace pebble
