#include "native_stacks.hpp"

#include <alloca.h>

#include <array>
#include <utility>

namespace stillpoint::bench {
namespace {

using testing::Link;

volatile std::uint64_t unknown = 0;

// Holds up to five values across its call, so it saves as many registers. One in eight uses alloca.
template <std::size_t kNumber>
[[gnu::noinline]] std::uint64_t function(const Link* link) {
  constexpr std::size_t kLive = kNumber % 6;
  volatile char locals[8 + kNumber * 40 % 328];
  locals[0] = static_cast<char>(kNumber);
  if constexpr (kNumber % 8 == 0) *static_cast<volatile char*>(alloca(16 + unknown)) = 0;
  const std::uint64_t a = kLive > 0 ? unknown : 0, b = kLive > 1 ? unknown : 0;
  const std::uint64_t c = kLive > 2 ? unknown : 0, d = kLive > 3 ? unknown : 0;
  const std::uint64_t e = kLive > 4 ? unknown : 0;
  return (((((run_chain(link) ^ a) + b) ^ c) + d) ^ e) + locals[0] + kNumber;
}

constexpr auto kFunctions = []<std::size_t... kNumbers>(std::index_sequence<kNumbers...>) {
  return std::array<testing::ChainFunction, kNativeFunctions>{function<kNumbers>...};
}(std::make_index_sequence<kNativeFunctions>());

}  // namespace

Chain random_chain(std::mt19937& random, std::size_t depth, testing::ChainFunction leaf,
                   std::size_t first, std::size_t end) {
  Chain chain(depth);
  for (Link& link : chain) link = {kFunctions[first + random() % (end - first)]};
  chain.push_back({leaf});
  return chain;
}

}  // namespace stillpoint::bench
