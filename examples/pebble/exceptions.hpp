// Throwing, stack traces, and hardware faults as exceptions.
#pragma once

#include <stillpoint/exceptions.hpp>
#include <stillpoint/faults.hpp>

#include <string>

#include "value.hpp"

namespace pebble {

// On the collected heap, so it outlives the frames that it unwinds. Landing pads receive it.
struct Thrown {
  stillpoint::Exception header;
  Value value;
  const char* trace;  // Of where it was first thrown. Kept only if it reached C.
};

// Both discard the caller's frame without running its destructors.
[[noreturn]] void throw_value(Value value);
[[noreturn]] void rethrow(Thrown& thrown);

[[noreturn]] void throw_fault(const stillpoint::Fault& fault);

// The calling thread's Pebble frames, a line each.
std::string stack_trace();

}  // namespace pebble
