#include "os/known_stack.hpp"

#include "os/windows/win32.hpp"

namespace stillpoint::os {

AddressRange known_own_stack(Address /*sp*/) {
  ULONG_PTR low = 0;
  ULONG_PTR high = 0;
  GetCurrentThreadStackLimits(&low, &high);
  return {low, high};
}

}  // namespace stillpoint::os
