#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

namespace stillpoint {

// The arguments and exit values that create_thread keeps alive. Needs the registry's lock.
void visit_launch_roots(FunctionRef<void(AddressRange)> visit);

// In a child process, where the threads that were starting never will. Needs the lock too.
void abandon_launches_after_fork();

}  // namespace stillpoint
