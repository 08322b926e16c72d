#include "unwind/follow/paths.hpp"

#include <climits>

namespace stillpoint::follow {
namespace {

// Together these bound a search to about a millisecond. Most take the first try.
constexpr unsigned kMaxTries = 64;
constexpr unsigned kMaxSteps = 2048;
constexpr unsigned kEnoughFound = 6;

Step run(Path& path, unsigned seed, unsigned max_calls, Decoder decode) {
  path.coins = seed * 0x9e3779b9U;
  for (unsigned steps = 0; steps < kMaxSteps && path.code.contains(path.pc); ++steps) {
    const Step step = decode(path);
    if (step == Step::kCalled && ++path.calls > max_calls) break;
    if (step != Step::kWentOn && step != Step::kCalled) return step;
  }
  return Step::kLost;
}

}  // namespace

Step find_path(Path& path, Decoder decode, FunctionRef<bool(const Path&)> accept) {
  const Path start = path;
  unsigned best_seed = 0;
  unsigned fewest_calls = UINT_MAX;
  unsigned found = 0;
  for (unsigned seed = 0; seed < kMaxTries && found < kEnoughFound; ++seed) {
    path = start;
    const Step end = run(path, seed, fewest_calls, decode);
    if (end == Step::kLost || (end == Step::kReturned && !accept(path))) continue;
    if (path.calls == 0) return end;
    ++found;
    if (path.calls < fewest_calls) best_seed = seed;
    fewest_calls = path.calls;
  }
  if (found == 0) return Step::kLost;
  path = start;
  return run(path, best_seed, fewest_calls, decode);
}

}  // namespace stillpoint::follow
