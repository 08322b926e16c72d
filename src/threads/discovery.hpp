#pragma once

#include <optional>

namespace stillpoint {

// In the interrupt handler of a thread that is not attached: attaches it, if it was invited.
void answer_discovery();

// These need the registry's lock. The second is discover_threads, but gives nothing if some thread
// could not be attached.
bool discovers_at_every_stop();
std::optional<unsigned> discover_every_thread();

}  // namespace stillpoint
