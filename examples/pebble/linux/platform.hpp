// What Pebble needs to know about Linux and its calling convention.
#pragma once

#include <pthread.h>
#include <xbyak/xbyak.h>
#include <stillpoint/cpu.hpp>

#include <cstdlib>
#include <utility>
#include <vector>

namespace pebble::platform {

using namespace Xbyak::util;

// Pebble's own calls use all six. Calls to and from C use the first four at most.
inline const Xbyak::Reg64 kArguments[] = {rdi, rsi, rdx, rcx, r8, r9};
// What a caller leaves free at its stack pointer, for the function that it calls.
inline constexpr int kCalleeBytes = 0;

// The callee-saved registers, with Stillpoint's number for each.
inline std::vector<std::pair<unsigned, Xbyak::Reg>> preserved_registers() {
  namespace cpu = stillpoint::cpu;
  return {{cpu::kRbp, rbp}, {cpu::kRbx, rbx}, {cpu::kR12, r12},
          {cpu::kR13, r13}, {cpu::kR14, r14}, {cpu::kR15, r15}};
}

// `Compare` captures nothing, and is given two values and `opaque`.
template <typename Compare>
void sort(void* values, std::size_t count, std::size_t size, Compare compare, void* opaque) {
  qsort_r(values, count, size, compare, opaque);
}

// Calls `create` with the attributes of a thread that can run Pebble.
int with_thread_attributes(auto create) {
  // Wider than any step that the stack can take between two probes.
  constexpr std::size_t kGuardBytes = 64 << 10;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setguardsize(&attributes, kGuardBytes);
  const int error = create(&attributes);
  pthread_attr_destroy(&attributes);
  return error;
}

}  // namespace pebble::platform
