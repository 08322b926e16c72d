// The stack of a thread that is not attached.
#pragma once

#include <stillpoint/address.hpp>

namespace stillpoint::os {

// As much of the calling thread's own stack as is known, having tried to learn it down to `sp`.
// Safe in a signal handler, and makes no system call for a depth that it has seen before.
AddressRange known_own_stack(Address sp);

}  // namespace stillpoint::os
