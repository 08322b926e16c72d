#include "os/known_stack.hpp"

#include "os/thread_memory.hpp"
#include "os/windows/win32.hpp"

namespace stillpoint::os {

AddressRange known_own_stack(Address /*sp*/) {
  ULONG_PTR low = 0;
  ULONG_PTR high = 0;
  GetCurrentThreadStackLimits(&low, &high);
  return {low, high};
}

// The room kept for overflows may be readable, and it lies below the guard page.
bool is_rest_of_stack_readable(AddressRange rest) { return rest.empty() || is_readable(rest); }

}  // namespace stillpoint::os
