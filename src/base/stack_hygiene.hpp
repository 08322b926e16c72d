// Keeps what earlier calls left on the stack from passing for pointers.
#pragma once

#include <stillpoint/compiler.h>

#include <cstddef>

namespace stillpoint {

// Clears the stack where the caller's next calls will have their frames. A slot that such a frame
// never writes could otherwise hold one stale pointer for ever, and with it a whole queue.
template <std::size_t kBytes>
SP_NOINLINE void clear_stack_below() {
  char area[kBytes] = {};
  SP_KEEP(area);
}

}  // namespace stillpoint
