// For tests that run with either of Linux's C libraries.
#pragma once

#include <cstdlib>

namespace stillpoint {

#if defined(__linux__) && !defined(__GLIBC__)
inline constexpr bool kIsMusl = true;
#else
inline constexpr bool kIsMusl = false;
#endif

}  // namespace stillpoint

#define SKIP_WITH_MUSL(reason) \
  if (::stillpoint::kIsMusl) GTEST_SKIP() << "musl " reason
