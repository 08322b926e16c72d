// The process's generated code: where it is, what it is, and how to unwind through it.
//
// Finding code takes no lock and is safe in a signal handler or a stopped world. Registering and
// removing take one, so they belong in neither.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/frame_rules.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace stillpoint {

enum class CodeKind : std::uint8_t {
  kManaged,
  kTrampoline,
  kCritical,  // No thread is stopped while it executes this code.
};

// Who else is told about the code.
struct CodeVisibility {
  bool exceptions = false;  // C++ exceptions and thread cancellation pass through it.
  bool debugger = false;    // gdb names it and unwinds through it.
  bool profiler = false;    // perf names it, from /tmp/perf-PID.map.
};

// Everything is copied. With neither kind of rules, only a transition record gets a walk past it.
struct CodeDescription {
  AddressRange range = {};
  std::string_view name = {};  // At most 65,535 bytes.
  CodeKind kind = CodeKind::kManaged;
  const FrameRules* rules = nullptr;
  // Or .eh_frame records, of which those for functions inside `range` are kept: at most 16 MiB.
  std::span<const std::uint8_t> eh_frame = {};
  void* user_data = nullptr;
  CodeVisibility visibility = {};
};

enum class CodeStatus : std::uint8_t {
  kOk,
  kBadRange,
  kBadKind,
  kOverlap,
  kBadRules,
  kTooLarge,
  kOutOfMemory,
  kNoExceptionRuntime,
  kNoProfilerMap,
  kUnfitForExceptions,
};

STILLPOINT_API const char* describe(CodeStatus status);

// Either all of it happens or none.
[[nodiscard]] STILLPOINT_API CodeStatus register_code(const CodeDescription& code);

// Removes the code that starts at `begin`, which no thread may be running or return to. False if
// there is none.
STILLPOINT_API bool unregister_code(Address begin);

struct CodeInfo {
  AddressRange range;
  // Null-terminated. Once the code is removed the bytes stay readable, but may change.
  std::string_view name;
  void* user_data = nullptr;
  CodeKind kind = CodeKind::kManaged;
};

STILLPOINT_API std::optional<CodeInfo> find_code(Address address);

}  // namespace stillpoint
