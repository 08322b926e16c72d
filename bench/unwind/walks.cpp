#include <stillpoint/unwind.hpp>

#include <unwind.h>

#include <chrono>

#include "comparison.hpp"
#include "native_stacks.hpp"

namespace stillpoint::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Walk = std::size_t (*)();  // Returns how many frames it saw.

constexpr int kMaxFrames = 2048;
Address addresses[kMaxFrames];
int (*unw_backtrace)(void**, int);
volatile Address sink;

std::size_t trace_by_libunwind() {
  return unw_backtrace(reinterpret_cast<void**>(addresses), kMaxFrames);
}

std::size_t trace_by_us() { return backtrace(addresses); }

// Both read each frame's instruction, stack and frame pointers.
std::size_t step_by_libgcc() {
  std::size_t count = 0;
  const auto visit = [](_Unwind_Context* context, void* counter) {
    sink = _Unwind_GetIP(context) + _Unwind_GetCFA(context) +
           _Unwind_GetGR(context, cpu::kFramePointer);
    ++*static_cast<std::size_t*>(counter);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &count);
  return count;
}

std::size_t step_by_us() {
  std::size_t count = 0;
  walk_stack([&](const Frame& frame) {
    sink = frame.ip() + frame.sp() + frame.value(cpu::kFramePointer).value_or(0);
    return ++count != 0;
  });
  return count;
}

struct {
  Walk walk;
  int repeats;
  std::size_t frames;
  Clock::duration time;
} at_leaf;

std::uint64_t walk_and_time(const testing::Link*) {
  const auto start = Clock::now();
  for (int i = 0; i < at_leaf.repeats; ++i) at_leaf.frames = at_leaf.walk();
  at_leaf.time += Clock::now() - start;
  return 0;
}

// Nanoseconds for one walk, less the cost of reading the clock.
double time_walks(Walk walk, const std::vector<Chain>& chains, int repeats) {
  at_leaf = {walk, 0, 0, {}};
  for (const Chain& chain : chains) run_chain(chain.data());
  at_leaf = {walk, repeats, 0, -at_leaf.time};
  for (const Chain& chain : chains) {
    run_chain(chain.data());
    require(at_leaf.frames > chain.size(), "a walk was cut short");
  }
  return std::chrono::duration<double, std::nano>(at_leaf.time).count() /
         static_cast<double>(repeats * chains.size());
}

std::vector<Chain> random_chains(std::size_t count, std::size_t depth, std::size_t first = 0,
                                 std::size_t end = kNativeFunctions) {
  std::mt19937 random(depth);
  std::vector<Chain> chains(count);
  for (Chain& chain : chains) chain = random_chain(random, depth, walk_and_time, first, end);
  return chains;
}

void compare_both(const std::string& what, int rounds, auto measurement_of) {
  compare("Addresses, " + what, "unw_backtrace", rounds, measurement_of(trace_by_libunwind),
          measurement_of(trace_by_us));
  compare("Registers, " + what, "_Unwind_Backtrace", rounds, measurement_of(step_by_libgcc),
          measurement_of(step_by_us));
}

}  // namespace

void compare_walks() {
  unw_backtrace =
      reinterpret_cast<decltype(unw_backtrace)>(load_function("libunwind.so.8", "unw_backtrace"));

  // The cold ones come first, while this process has never walked.
  compare_both("32 frames, a process's first walk", 21, [](Walk walk) {
    return in_child([walk] { return time_walks(walk, random_chains(1, 32), 1); });
  });
  compare_both("32 frames, mostly new functions", 21, [](Walk walk) {
    return in_child([walk] {
      time_walks(walk, random_chains(100, 32, 0, kNativeFunctions / 4), 1);
      return time_walks(walk, random_chains(4, 32, kNativeFunctions / 4), 1);
    });
  });

  for (const std::size_t depth : {32, 128, 1024}) {
    const auto chains = random_chains(4, depth);
    compare_both(std::to_string(depth) + " frames, the same stack", 15, [&](Walk walk) {
      return [&, walk] { return time_walks(walk, chains, static_cast<int>(8192 / depth)); };
    });
  }
  for (const std::size_t depth : {32, 128}) {
    const auto chains = random_chains(65536 / depth, depth);
    compare_both(std::to_string(depth) + " frames, a new stack each time", 15,
                 [&](Walk walk) { return [&, walk] { return time_walks(walk, chains, 1); }; });
  }
}

}  // namespace stillpoint::bench
