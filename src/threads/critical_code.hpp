#pragma once

#include "threads/record.hpp"

namespace stillpoint {

// For a thread that has been asked to stop. May be called in its signal handler.
bool is_critical_code(const ThreadRecord& thread, Address ip);

void reset_critical_code_after_fork();

}  // namespace stillpoint
