// How the system reports faults and crashes, and how those that are not ours are passed on.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>

#include <cstdint>
#include <optional>

namespace stillpoint::os {

struct HardwareFault {
  enum class Cause : std::uint8_t {
    kAccess,
    kDivision,
    kIllegalInstruction,
    // The last two come only from a system that grows a stack by way of a guard page. If they are
    // accepted with the context unchanged, the access is tried again and succeeds.
    kStackOverflow,  // The guard is gone now, and the room below it is open.
    kUngrownStack,   // The access stepped over the guard, to a part that is within bounds.
  };

  Cause cause;
  Address address;
  Context context;
  AddressRange signal_stack;  // The thread's, or empty.
  Address settled_stack = 0;  // Where the fault function's stack begins, if there is no choice.
};

// What the filter writes at the top of that stack.
inline constexpr std::size_t kFaultRecordBytes = sizeof(Context) + 2 * sizeof(Address);
// The least stack that a fault function is started with.
inline constexpr std::size_t kFaultRoomBytes = 32 << 10;

// True if it has changed the context and the thread should go on with that. Nothing else runs on
// the thread in between, but up to kHandlerScratchBytes below the filter's frame may be written.
using FaultFilter = bool (*)(HardwareFault& fault);
inline constexpr std::size_t kHandlerScratchBytes = 4096;

struct Crash {
  enum class Outlook : std::uint8_t {
    kLastAct,    // The process dies after the report, with no help from any of its threads.
    kDying,      // It dies after more of its own code has run.
    kUndecided,  // A handler may be found, but if the system's search goes astray, it dies unheard.
  };

  std::int64_t signal;  // Or the code of an exception.
  int code;
  const char* name;
  std::optional<Address> address;
  Context context;
  Outlook outlook = Outlook::kLastAct;
};

// Called with every signal blocked. False if it saw no reason to report.
using CrashReporter = bool (*)(const Crash& crash);

bool install_fault_filter(FaultFilter filter);
bool install_crash_reporter(CrashReporter reporter);
bool offer_to_fault_filter(int signal, void* signal_info, void* system_context);

// Nothing is mapped for this far below a signal stack of ours.
inline constexpr std::size_t kSignalStackGuardBytes = 16 << 10;
bool ensure_signal_stack();

}  // namespace stillpoint::os
