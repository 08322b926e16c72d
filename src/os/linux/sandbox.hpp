// Whether a seccomp filter is in force. Some kill the process for a call that they do not know.
#pragma once

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "os/linux/system_call.hpp"

namespace stillpoint::os {

inline bool in_sandbox() { return system_call(SYS_prctl, PR_GET_SECCOMP) > 0; }

}  // namespace stillpoint::os
