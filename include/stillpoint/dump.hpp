// Every thread's registers and frames, as JSON. docs/dumps.md describes the format.
//
// A dump takes no lock that other code takes and does not allocate, so it may be asked for in a
// signal handler. It needs about 48 KiB of stack. Threads need not be attached.
#pragma once

#include <stillpoint/export.h>

#include <cstdint>
#include <span>

namespace stillpoint {

inline constexpr unsigned kDumpVersion = 1;

enum class DumpStatus : std::uint8_t {
  kComplete,
  kTruncated,  // Space ran out. What was written is valid JSON, and says so.
  kFailed,     // There was no room even for that, or the file cannot be written.
  kBusy,       // Another dump did not finish in time, or the caller is inside one.
};

// Null-terminated, unless the buffer is empty.
STILLPOINT_API DumpStatus dump_threads(std::span<char> buffer);
// From the file's present position.
STILLPOINT_API DumpStatus dump_threads_to_descriptor(int descriptor);
// Replaces the file. In `path`, %p stands for the process id and %% for a percent sign.
STILLPOINT_API DumpStatus dump_threads_to_file(const char* path);

// Writes such a file when the process is about to die of a fault or an abort, and then lets it die
// as it would have. For overflows, each other thread must call prepare_thread_for_faults(). False
// if the path is empty or too long, or if memory ran out.
[[nodiscard]] STILLPOINT_API bool dump_on_crash(const char* path);

}  // namespace stillpoint
