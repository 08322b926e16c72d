// The address-only walk.
#pragma once

#include <stillpoint/unwind.hpp>

#include <span>

#include "unwind/unwinder.hpp"

namespace stillpoint {

// Stores the return addresses above `start`, which is a live frame of the calling thread.
std::size_t trace_callers(const Cursor& start, std::span<Address> addresses);

// Traces from the caller of the function that this is inlined into.
SP_ALWAYS_INLINE inline std::size_t trace_from_caller(std::span<Address> addresses) {
  Cursor here;
  cpu::read_frame_registers(here.after, here.sp, here.fp);
  return trace_callers(here, addresses);  // Never a tail call, since `here` lives in this frame.
}

}  // namespace stillpoint
