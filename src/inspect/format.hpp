// What the collector and the stillpoint command agree on: the variables that switch inspection on,
// and the constants of the two kinds of file. docs/inspecting.md has their layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace stillpoint::inspect {

inline constexpr const char* kRecordVariable = "STILLPOINT_RECORD";
inline constexpr const char* kSnapshotVariable = "STILLPOINT_SNAPSHOT";
inline constexpr const char* kOwnerVariable = "STILLPOINT_SNAPSHOT_OWNER";
inline constexpr const char* kSignalVariable = "STILLPOINT_SNAPSHOT_SIGNAL";
inline constexpr const char* kSampleVariable = "STILLPOINT_SAMPLE_BYTES";

inline constexpr std::size_t kMaxNumberBytes = 10;

// Unsigned LEB128. Returns the end.
inline char* encode(char* out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out++ = static_cast<char>(number);
  return out;
}

// Small differences of either sign become small numbers.
constexpr std::uint64_t zigzag(std::int64_t difference) {
  return static_cast<std::uint64_t>(difference) << 1 ^ static_cast<std::uint64_t>(difference >> 63);
}
constexpr std::int64_t unzigzag(std::uint64_t number) {
  return static_cast<std::int64_t>(number >> 1 ^ (0 - (number & 1)));
}

// ---- Recordings

inline constexpr std::string_view kRecordingMagic = "stillpoint-recording\n";
inline constexpr std::uint64_t kRecordingVersion = 1;
inline constexpr std::size_t kChunkBytes = std::size_t{64} << 10;

// With each type, its numbers and then its text. Times count nanoseconds from the process's start.
enum class Record : std::uint8_t {
  kNone,         // The rest of the chunk is unused.
  kProcess,      // The executable.
  kThread,       // Id; name.
  kStop,         // Thread, and when each of the seven phases began, or zero.
  kPause,        // Thread, start, end.
  kCollection,   // Time, CollectionKind, reclaimed bytes, live bytes.
  kHeap,         // Time, and the bytes ever allocated, in use and resident.
  kThreadEvent,  // Time, thread, stillpoint::EventKind.
  kShift,        // Helper, start, end, scanned bytes.
  kSnapshot,     // Start, end; path.
  kExit,         // Time.
};

inline constexpr std::size_t kPhaseCount = 7;

enum class CollectionKind : std::uint8_t { kFull, kMinor, kConcurrent };

// ---- Snapshots

inline constexpr std::string_view kSnapshotMagic = "stillpoint-snapshot\n";
inline constexpr std::string_view kSnapshotEnd = "end\n";
inline constexpr std::uint64_t kSnapshotVersion = 1;

// kLateExit comes after some exit handlers, which may have destroyed what hooks need.
enum class Occasion : std::uint8_t { kCall, kExit, kSignal, kIdle, kLateExit };

constexpr bool runs_hooks(Occasion occasion) { return occasion < Occasion::kIdle; }

enum class Contents : std::uint8_t { kNoPointers, kAnyWord, kTyped, kCustom };

enum class ModuleType : std::uint8_t { kFile, kGeneratedCode };

// With each type, what its place is.
enum class RootType : std::uint8_t {
  kStatic,         // The word.
  kAdded,          // The start of the range.
  kStack,          // The instruction that the frame is at, if the walk got that far.
  kRegister,       // None.
  kThreadLocal,    // None.
  kOtherStack,     // The start of the range.
  kHook,           // The start of the range, if there is one.
  kUncollectable,  // None.
  kFinalizerData,  // The finalizer.
  kDying,          // The finalizer, which alone will see the object again.
};

enum class FinalizerRule : std::uint8_t { kUnordered, kOrdered, kOrderedIgnoringSelf };

}  // namespace stillpoint::inspect
