#pragma once

#include <stillpoint/export.h>

#include <csetjmp>

// Sets off the guards of the frames that the jump leaves, and then makes it.
extern "C" [[noreturn]] STILLPOINT_API void stillpoint_long_jump(std::jmp_buf target, int value);
