// Hardware faults in registered code, delivered as ordinary calls. docs/faults.md is the manual.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>

#include <cstddef>
#include <cstdint>

namespace stillpoint {

enum class FaultKind : std::uint8_t {
  kNullAccess,  // A load, store or call below kNullRegionBytes.
  kDivision,    // By zero, or with a quotient that does not fit.
  kIllegalInstruction,
  kStackOverflow,  // An access at most kMaxStackProbeBytes below the stack pointer.
};

inline constexpr std::size_t kNullRegionBytes = 64 << 10;
inline constexpr std::size_t kMaxStackProbeBytes = 64 << 10;

STILLPOINT_API const char* name_of(FaultKind kind);

struct Fault {
  Context context;  // At the faulting instruction, without the vector registers.
  Address address;  // What was accessed, or else the instruction.
  FaultKind kind;
};

// Runs after the signal handler has returned, as if the faulting instruction had called it, so it
// may lock, allocate and be stopped. It must not return: it leaves by throw_exception, resume_at,
// longjmp or a C++ exception. After an overflow it runs on the thread's signal stack.
using FaultFunction = void (*)(const Fault& fault);

// Any other fault goes to the handler that was there before. Calling it again replaces the
// function, and gets in front of handlers that were installed since. It prepares the caller too.
[[nodiscard]] STILLPOINT_API bool catch_faults(FaultFunction function);

// Gives the calling thread a signal stack until it exits, unless it has a large one. Without it an
// overflow on this thread can be neither caught nor dumped. False if memory ran out.
[[nodiscard]] STILLPOINT_API bool prepare_thread_for_faults();

// For a signal handler that must stay in front: pass its arguments, and return at once if true.
STILLPOINT_API bool offer_fault(int signal, void* signal_info, void* system_context);

}  // namespace stillpoint
