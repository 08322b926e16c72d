// Links for call chains: generated functions of every shape, and native ones.
#pragma once

#include <alloca.h>
#include <link.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <functional>
#include <ostream>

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

// Native links, through real libraries where possible.

[[gnu::noinline]] inline std::uint64_t with_alloca(const Link* link) {
  auto* bytes = static_cast<volatile char*>(alloca(16 + address_of(link) % 64));
  bytes[0] = 0;
  return run_chain(link) + bytes[0];
}

// GCC describes this frame with expressions.
[[gnu::noinline]] inline std::uint64_t with_realigned_stack(const Link* link) {
  alignas(128) volatile char aligned[128];
  auto* bytes = static_cast<volatile char*>(alloca(16 + address_of(link) % 64));
  aligned[0] = 0;
  bytes[0] = 0;
  return run_chain(link) + bytes[0] + aligned[0];
}

inline std::uint64_t through_qsort(const Link* link) {
  int numbers[2] = {};
  const auto compare = [](const void*, const void*, void* rest) {
    return static_cast<int>(run_chain(static_cast<const Link*>(rest)) & 0);
  };
  qsort_r(numbers, 2, sizeof(int), compare, const_cast<Link*>(link));
  return 0;
}

inline std::uint64_t through_the_loader(const Link* link) {
  const auto visit = [](dl_phdr_info*, std::size_t, void* rest) {
    return static_cast<int>(run_chain(static_cast<const Link*>(rest)) | 1);
  };
  dl_iterate_phdr(visit, const_cast<Link*>(link));
  return 0;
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

template <int kFlags>
std::uint64_t through_a_signal(const Link* link) {
  static const Link* rest = nullptr;
  rest = link;
  struct sigaction action = {};
  action.sa_handler = [](int) { run_chain(rest); };
  action.sa_flags = SA_NODEFER | kFlags;
  sigaction(kFlags == 0 ? SIGUSR1 : SIGUSR2, &action, nullptr);
  return raise(kFlags == 0 ? SIGUSR1 : SIGUSR2);
}

}  // namespace stillpoint::testing
