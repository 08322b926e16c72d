// What the files of this port share about the process's threads. Nothing here takes a lock.
#pragma once

#include <stillpoint/function_ref.hpp>

#include "os/windows/win32.hpp"

namespace stillpoint::os {

// Each handle has every right, and lasts for one call of `visit`.
void for_each_thread_handle(FunctionRef<void(HANDLE, DWORD id)> visit);

// Whether it was started by HelperThread.
bool is_helper(HANDLE thread);

// The id of the thread that holds the loader's lock, or zero. No thread starts or exits meanwhile.
DWORD loader_lock_holder();

}  // namespace stillpoint::os
