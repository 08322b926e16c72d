// The part of `stillpoint run` that arranges for thread dumps.
#pragma once

#include <string>

#include "launch/process.hpp"

namespace stillpoint::command {

// `signal` is empty, a number, or a name with or without SIG. Throws if either cannot work.
void arrange_dumps(const std::string& file, const std::string& signal,
                   launch::Environment& environment);

}  // namespace stillpoint::command
