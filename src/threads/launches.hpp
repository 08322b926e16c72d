#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

namespace stillpoint {

// The arguments and exit values that create_thread keeps alive. Needs the registry's lock.
void visit_launch_roots(FunctionRef<void(AddressRange)> visit);

}  // namespace stillpoint
