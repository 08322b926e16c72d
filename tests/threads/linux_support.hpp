#pragma once

#include <sys/wait.h>

#include "threads/support.hpp"

namespace stillpoint::test {

// Runs `check` in the child that `make_child` creates.
inline bool passes_in_child(pid_t (*make_child)(), const std::function<bool()>& check) {
  const pid_t child = make_child();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace stillpoint::test
