// For tests that run under qemu-user too. tests/run/qemu says when they do.
#pragma once

#include <cstdlib>

namespace stillpoint::emulator {

inline const bool kInUse = std::getenv("STILLPOINT_TEST_QEMU") != nullptr;

// How often to repeat something that is about ten times slower there.
inline int rounds(int native) { return kInUse ? native / 10 : native; }

}  // namespace stillpoint::emulator

#define SKIP_UNDER_QEMU(reason) \
  if (::stillpoint::emulator::kInUse) GTEST_SKIP() << "qemu " reason
