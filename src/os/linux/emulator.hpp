// Whether the program runs under qemu-user, where a few system calls do not mean what they say.
#pragma once

#include "os/linux/system_call.hpp"

namespace stillpoint::os {

// It accepts any advice about memory, even this, and follows almost none.
inline bool is_emulated() {
  constexpr int kNoSuchAdvice = -1;
  return system_call(SYS_madvise, nullptr, 0, kNoSuchAdvice) == 0;
}

}  // namespace stillpoint::os
