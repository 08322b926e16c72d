// What the Windows port needs from each CPU, besides Context::from_signal and apply_to_signal,
// which take a CONTEXT here.
#pragma once

#include "os/windows/win32.hpp"

namespace stillpoint::os {

// The flags that ask for every register, and the one that adds those of AVX and later.
extern const DWORD kRegisterFlags;
extern const DWORD kExtendedStateFlag;

// Whether a context that the system took inside an exception or a system call may be stale.
bool may_have_stale_contexts();

}  // namespace stillpoint::os
