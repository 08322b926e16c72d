// Checks that print their evidence before they abort.
#pragma once

#include <stillpoint/report.hpp>

#include <cstdlib>

#include "base/text_writer.hpp"

namespace stillpoint {

// Writes "stillpoint: ", the parts and a newline to standard error.
SP_COLD SP_NOINLINE void report(auto... parts) {
  char buffer[512];
  TextWriter line(buffer);
  ((line << "stillpoint: ") << ... << parts) << '\n';
  write_error(line.text());
}

[[noreturn]] SP_COLD SP_LEAVES_BY_UNWINDING void fail(auto... parts) {
  report(parts...);
  std::abort();
}

}  // namespace stillpoint

// Always on. The arguments after the condition are joined into the message.
#define SP_CHECK(condition, ...) \
  (SP_EXPECT(static_cast<bool>(condition), true) ? void() : ::stillpoint::fail(__VA_ARGS__))

// For the critical path: on only in checked builds.
#ifdef NDEBUG
#define SP_ASSERT(condition) static_cast<void>(sizeof(static_cast<bool>(condition)))
#else
#define SP_ASSERT(condition) SP_CHECK(condition, __FILE__, ':', __LINE__, ": " #condition)
#endif
