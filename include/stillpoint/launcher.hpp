// Lets `stillpoint run` know that the program it started came to use the runtime.
//
// The launcher names an empty file in the environment and looks at its size afterwards. Unlike a
// descriptor, a name reaches grandchildren and survives a daemon that closes everything.
#pragma once

#include <stillpoint/export.h>

namespace stillpoint {

inline constexpr const char* kLauncherFileVariable = "STILLPOINT_LAUNCHER_FILE";

// Appends a byte to that file if it exists and is empty. With no launcher, makes no system call.
// Allocates nothing and preserves errno.
STILLPOINT_API void notify_launcher();

}  // namespace stillpoint
