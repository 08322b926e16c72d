// How the command and the preload shim find each other.
#pragma once

namespace stillpoint::shim {

inline constexpr char kLibrary[] = "libstillpoint-shim.so";

// A path for dump_on_crash().
inline constexpr char kDumpFileVariable[] = "STILLPOINT_CRASH_DUMP";
// The number of a signal that writes the same file and lets the program go on.
inline constexpr char kDumpSignalVariable[] = "STILLPOINT_DUMP_SIGNAL";

}  // namespace stillpoint::shim
