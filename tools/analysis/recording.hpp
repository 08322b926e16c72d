// A recording, read and checked: what the collector did in each process of a run.
#pragma once

#include <stillpoint/event_log.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/format.hpp"

namespace stillpoint::analysis {

// Nanoseconds since the process started its collector, or was forked.
using Time = std::uint64_t;

struct Interval {
  Time start = 0;
  Time end = 0;  // Never before the start.

  Time length() const { return end - start; }
};

struct ProcessRecord {
  struct Stop {
    std::uint64_t thread;
    // Stopping, roots, marking, weak references, reclaiming and resuming. Some may be empty.
    std::array<Interval, inspect::kPhaseCount - 1> phases;
    bool refused;

    Interval whole() const { return {phases.front().start, phases.back().end}; }
  };
  struct Pause {
    std::uint64_t thread;
    Interval time;
    bool stops_world;
    std::optional<inspect::CollectionKind> ends;
  };
  struct Collection {
    Time time;
    inspect::CollectionKind kind;
    std::uint64_t reclaimed_bytes;
    std::uint64_t live_bytes;
  };
  struct HeapSize {
    Time time;
    std::uint64_t allocated_bytes;
    std::uint64_t used_bytes;
    std::uint64_t resident_bytes;
  };
  struct ThreadEvent {
    Time time;
    std::uint64_t thread;
    EventKind kind;
  };
  struct Shift {
    std::uint64_t helper;
    Interval time;
    std::uint64_t scanned_bytes;
  };
  struct SnapshotFile {
    Interval time;
    std::string path;
  };

  std::uint64_t id = 0;
  std::uint64_t origin = 0;  // Its time zero, on a clock that all the processes share.
  std::string executable;
  Time end = 0;         // Of its last record.
  bool exited = false;  // If not, it crashed, called _exit or exec, or is still running.
  std::map<std::uint64_t, std::string> thread_names;
  std::vector<Stop> stops;
  std::vector<Pause> pauses;
  std::vector<Collection> collections;
  std::vector<HeapSize> heap;
  std::vector<ThreadEvent> thread_events;  // In the order of time.
  std::vector<Shift> shifts;
  std::vector<SnapshotFile> snapshots;

  std::uint64_t allocated_bytes() const { return heap.empty() ? 0 : heap.back().allocated_bytes; }
};

// The process that allocated the most comes first.
using Recording = std::vector<ProcessRecord>;

// Throws BadFile.
Recording read_recording(std::string_view file);

const char* name_of(inspect::CollectionKind kind);

}  // namespace stillpoint::analysis
