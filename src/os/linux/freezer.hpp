// Stops a thread that no signal can reach.
#pragma once

#include <stillpoint/context.hpp>
#include <stillpoint/thread.hpp>

namespace stillpoint::os {

struct Freezer;

// Null if the system does not allow it. It takes a few hundred microseconds.
Freezer* freeze_thread(NativeId id, Context& context);
void thaw_thread(Freezer* freezer, const Context& context);

}  // namespace stillpoint::os
