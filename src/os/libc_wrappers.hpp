// The libc calls that the collector wraps. The wrappers are part of its library, not of
// libstillpoint, and they take effect only where it comes before libc in the search order.
#pragma once

#include <csignal>

namespace stillpoint::os {

// pthread_sigmask, except that it never blocks the stop signal. A thread that does block it can
// still be stopped, but the first stop takes some milliseconds to find that out.
int set_mask_sparing_stops(int how, const sigset_t* set, sigset_t* previous);

// Supplied by the collector. Runs before a call that the kernel refuses to a threaded process.
void before_namespace_change();

}  // namespace stillpoint::os
