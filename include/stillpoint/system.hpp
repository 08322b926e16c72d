// What the system allows this process. Nothing here calls malloc or stdio.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/function_ref.hpp>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace stillpoint {

STILLPOINT_API std::chrono::nanoseconds monotonic_time();

// The CPUs in the affinity mask, or fewer under a cgroup quota. At least one. Reads files, so
// keep the answer.
STILLPOINT_API unsigned usable_cpu_count();

struct MemoryLimit {
  std::size_t limit;
  std::size_t used;  // Without the page cache that the kernel can reclaim.
};

// The limit with the least room left among this process's cgroup and its ancestors. Reads files.
STILLPOINT_API std::optional<MemoryLimit> memory_limit();

// The lower of the limits on address space and on data.
STILLPOINT_API std::optional<std::size_t> address_space_limit();

// Never zero, and different in a child process however it was made, even by a call that skips
// the fork handlers. Costs two loads.
STILLPOINT_API std::uint32_t process_generation();

// Guards state that a child process must not inherit.
class ForkDetector {
 public:
  // Runs `reset` if this is the first call in a child process. Other callers wait for it.
  void on_new_process(FunctionRef<void()> reset) {
    if (seen_.load(std::memory_order_acquire) != process_generation()) catch_up(reset);
  }

 private:
  STILLPOINT_API void catch_up(FunctionRef<void()> reset);

  std::atomic<std::uint32_t> seen_{0};
  std::atomic<std::uint32_t> claimed_{0};
};

}  // namespace stillpoint
