// How the system reports faults and crashes, and how those that are not ours are passed on.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>

#include <cstdint>
#include <optional>

namespace stillpoint::os {

struct HardwareFault {
  enum class Cause : std::uint8_t { kAccess, kDivision, kIllegalInstruction };

  Cause cause;
  Address address;
  Context context;
  AddressRange signal_stack;  // The thread's, or empty.
};

// True if it has changed the context and the thread should go on with that. Nothing else runs on
// the thread in between, but up to kHandlerScratchBytes below the filter's frame may be written.
using FaultFilter = bool (*)(HardwareFault& fault);
inline constexpr std::size_t kHandlerScratchBytes = 4096;

struct Crash {
  int signal;
  int code;
  const char* name;
  std::optional<Address> address;
  Context context;
};

// Called when the process is about to die of the crash, with every signal blocked.
using CrashReporter = void (*)(const Crash& crash);

bool install_fault_filter(FaultFilter filter);
bool install_crash_reporter(CrashReporter reporter);
bool offer_to_fault_filter(int signal, void* signal_info, void* system_context);

// Nothing is mapped for this far below a signal stack of ours.
inline constexpr std::size_t kSignalStackGuardBytes = 16 << 10;
bool ensure_signal_stack();

}  // namespace stillpoint::os
