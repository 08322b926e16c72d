// The part of `stillpoint run` that arranges for thread dumps.
#pragma once

#include <string>

#include "launch/process.hpp"

namespace stillpoint::command {

// Takes a number, or a name with or without SIG. Throws unless a user may ask for `action` by it.
int parse_signal(const std::string& word, const std::string& action);

// `signal` may be empty. Throws if either cannot work.
void arrange_dumps(const std::string& file, const std::string& signal,
                   launch::Environment& environment);

}  // namespace stillpoint::command
