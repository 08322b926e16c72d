// The bottom of a thread's stack: a reserve of guard pages, in which an overflow is handled.
// Windows makes them ordinary pages when it reports the overflow, and never changes them back.
#pragma once

#include <stillpoint/address.hpp>

namespace stillpoint::os {

// Whether a fault function could start at `top`, on the calling thread.
bool has_room_for_fault(Address top);

// Whether `address` is in the part of the caller's stack that it may use but has not reached.
bool is_in_ungrown_stack(Address address);
void grow_stack_to(Address address);

// Puts the guard back if it is gone. stillpoint_resume calls it, having left the frames that
// overflowed.
extern "C" void stillpoint_restore_stack_guard();

}  // namespace stillpoint::os
