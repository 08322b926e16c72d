// What Pebble needs to know about Windows and its calling convention.
#pragma once

#include <xbyak/xbyak.h>
#include <stillpoint/cpu.hpp>

#include <cstdlib>
#include <utility>
#include <vector>

namespace pebble::platform {

using namespace Xbyak::util;

// Pebble's own calls use all six. Calls to and from C use the first four at most.
inline const Xbyak::Reg64 kArguments[] = {rcx, rdx, r8, r9, r10, r11};
// What a caller leaves free at its stack pointer, for the function that it calls.
inline constexpr int kCalleeBytes = 32;

// The callee-saved registers, with Stillpoint's number for each.
inline std::vector<std::pair<unsigned, Xbyak::Reg>> preserved_registers() {
  namespace cpu = stillpoint::cpu;
  std::vector<std::pair<unsigned, Xbyak::Reg>> all = {
      {cpu::kRbp, rbp}, {cpu::kRbx, rbx}, {cpu::kRsi, rsi}, {cpu::kRdi, rdi},
      {cpu::kR12, r12}, {cpu::kR13, r13}, {cpu::kR14, r14}, {cpu::kR15, r15}};
  for (int index = 6; index < 16; ++index) all.emplace_back(cpu::xmm(index), Xbyak::Xmm(index));
  return all;
}

// `Compare` captures nothing, and is given two values and `opaque`.
template <typename Compare>
void sort(void* values, std::size_t count, std::size_t size, Compare, void* opaque) {
  const auto compare = [](void* its, const void* left, const void* right) {
    return Compare()(left, right, its);
  };
  qsort_s(values, count, size, compare, opaque);
}

// Calls `create` with the attributes of a thread that can run Pebble. The defaults will do, since
// prepare_thread_for_faults makes a wide guard.
int with_thread_attributes(auto create) { return create(nullptr); }

}  // namespace pebble::platform
