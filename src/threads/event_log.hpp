#pragma once

#include <stillpoint/event_log.hpp>
#include <stillpoint/thread.hpp>

namespace stillpoint {

// Maps the ring, if there is memory. Needs the registry's lock.
void open_event_log();

// Takes no lock and never waits.
void log_event(EventKind kind, const Thread& thread, Address address);

}  // namespace stillpoint
