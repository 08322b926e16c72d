// The latest suspensions, kept in a ring that is always on.
#pragma once

#include <stillpoint/export.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace stillpoint {

enum class EventKind : std::uint32_t {
  kSuspend = 1,
  kResume,
  kRetry,  // Interrupted in a critical region, and let go.
  kStall,  // A stop gave up on the thread.
};

struct Event {
  std::uint64_t sequence;  // Counts from one. A gap means that events were overwritten.
  std::uint64_t time_ns;   // monotonic_time()
  std::uint64_t address;   // Where the thread was, or zero.
  std::uint32_t thread_id;
  EventKind kind;
};

inline constexpr std::size_t kEventLogCapacity = 4096;

// Copies the events that follow sequence number `after`, oldest first, and returns how many.
// Takes no lock, so it may be called in a signal handler.
STILLPOINT_API std::size_t read_events(std::span<Event> events, std::uint64_t after = 0);

}  // namespace stillpoint
