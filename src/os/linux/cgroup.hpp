// The limits of a process's control groups, version 1 or 2.
#pragma once

#include <stillpoint/system.hpp>

#include <optional>

namespace stillpoint::os {

// `process` is a folder like /proc/self, with the files `cgroup` and `mountinfo`.
std::optional<unsigned> cgroup_cpu_quota(const char* process);  // In CPUs, rounded up.
std::optional<MemoryLimit> cgroup_memory_limit(const char* process);

}  // namespace stillpoint::os
