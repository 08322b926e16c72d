// Links for call chains: generated functions of every shape, and native ones.
#pragma once

#include <cstdlib>
#include <deque>
#include <functional>
#include <ostream>

#include "system.hpp"
#include "unwind/generated_code.hpp"

namespace stillpoint::testing {

// The end of a chain: a function to run.
inline std::function<void()> at_leaf;
inline const Link kLeaf{[](const Link*) -> std::uint64_t {
  at_leaf();
  return 0;
}};

inline std::uint64_t run(std::vector<Link> chain, std::function<void()> leaf) {
  at_leaf = std::move(leaf);
  chain.push_back(kLeaf);
  return run_chain(chain.data());
}

inline std::deque<Function> functions_of_every_shape(CodeVisibility visibility = {}) {
  std::deque<Function> all;
  for (unsigned i = 0; i < 24; ++i) {
    all.emplace_back(Shape{.saved = i % 6,
                           .local_bytes = i % 5 == 0 ? 5000 : 8 * i,
                           .frame_pointer = i / 6 % 2 == 1,
                           .saves_by_moving = i >= 12,
                           .visibility = visibility});
  }
  return all;
}

inline std::vector<Link> links_to(const std::deque<Function>& functions) {
  std::vector<Link> links;
  links.reserve(functions.size());
  for (const Function& function : functions) links.push_back(function.link());
  return links;
}

// Native links. system.hpp has those that go through the system's libraries.

[[gnu::noinline]] inline std::uint64_t with_alloca(const Link* link) {
  auto* bytes = static_cast<volatile char*>(__builtin_alloca(16 + address_of(link) % 64));
  bytes[0] = 0;
  return run_chain(link) + bytes[0];
}

// GCC describes this frame with expressions.
[[gnu::noinline]] inline std::uint64_t with_realigned_stack(const Link* link) {
  alignas(128) volatile char aligned[128];
  auto* bytes = static_cast<volatile char*>(__builtin_alloca(16 + address_of(link) % 64));
  aligned[0] = 0;
  bytes[0] = 0;
  return run_chain(link) + bytes[0] + aligned[0];
}

inline std::uint64_t through_a_stream(const Link* link) {
  struct Buffer : std::streambuf {
    int overflow(int) override { return static_cast<int>(run_chain(rest) & 0); }
    const Link* rest = nullptr;
  } buffer;
  buffer.rest = link;
  std::ostream(&buffer) << 7;
  return 0;
}

}  // namespace stillpoint::testing
