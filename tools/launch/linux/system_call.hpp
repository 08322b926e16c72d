#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace stillpoint::launch {

// Passes a system call's result through, or throws "`what`: the reason".
template <typename Result>
Result or_throw(Result result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

}  // namespace stillpoint::launch
