#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/thread.hpp>

namespace stillpoint::os {

// A thread's descriptor, with the thread-locals of the modules that have a fixed place beside it.
AddressRange static_tls_of(NativeHandle thread);

}  // namespace stillpoint::os
