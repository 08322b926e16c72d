// What can be learnt about a program from its file.
#pragma once

#include <string>

#include "launch/process.hpp"

namespace stillpoint::launch {

// Why the system refused to start `name` with `error_number`.
StartError explain_start_failure(const std::string& name, int error_number);

// The likeliest reason why `name` ran without ever starting the injected collector.
std::string explain_unused_collector(const std::string& name);

}  // namespace stillpoint::launch
