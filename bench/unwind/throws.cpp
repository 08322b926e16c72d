#include <stillpoint/exceptions.hpp>

#include <deque>

#include "comparison.hpp"
#include "native_stacks.hpp"

namespace stillpoint::bench {
namespace {

using testing::Function;
using testing::Link;

constexpr std::size_t kDepth = 32;
constexpr int kThrows = 500;

std::uint64_t throw_ours(const Link*) {
  static Exception exception{Function::examine};
  return static_cast<std::uint64_t>(throw_exception(exception));
}

std::uint64_t throw_theirs(const Link*) { throw 1; }

std::uint64_t catch_theirs(const Link* link) {
  try {
    return run_chain(link);
  } catch (int) {
    return Function::kCaught;
  }
}

std::uint64_t clean_up_theirs(const Link* link) {
  struct Guard {
    ~Guard() { Function::cleaned_up.push_back(nullptr); }
  } guard;
  return run_chain(link);
}

// Includes the calls on the way down.
Measurement throwing(const Chain& chain) {
  return [&chain] {
    return time_once([&] {
             for (int i = 0; i < kThrows; ++i) {
               require(run_chain(chain.data()) >= Function::kCaught, "a throw was not caught");
               Function::cleaned_up.clear();
             }
           }) /
           kThrows;
  };
}

}  // namespace

void compare_throws() {
  for (const unsigned clean_ups : {0, 4}) {
    std::mt19937 random(1);
    Chain theirs = random_chain(random, kDepth, throw_theirs);
    Chain ours = random_chain(random, kDepth, throw_ours);
    std::deque<Function> functions;
    for (unsigned i = 0; i < kDepth; ++i) {
      const bool cleans_up = clean_ups != 0 && i % (kDepth / clean_ups) == 1;
      functions.emplace_back(testing::Shape{.saved = i % 6,
                                            .local_bytes = i * 40 % 328,
                                            .frame_pointer = i % 8 == 0,
                                            .catches = i == 0,
                                            .cleans_up = cleans_up});
      ours[i] = functions.back().link();
      if (cleans_up) theirs[i] = {clean_up_theirs};
    }
    theirs[0] = {catch_theirs};
    compare("A throw across 32 frames, " + std::to_string(clean_ups) + " with clean-ups",
            "C++ throw", 15, throwing(theirs), throwing(ours));
  }
}

}  // namespace stillpoint::bench
