#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>

#include <algorithm>

#include "os/linux/cpu_glue.hpp"
#include "os/linux/libc.hpp"
#include "os/linux/sandbox.hpp"
#include "os/linux/system_call.hpp"
#include "os/threads.hpp"

namespace stillpoint {

void yield_cpu() { os::system_call(SYS_sched_yield); }

void wait_on_address(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                     std::chrono::nanoseconds timeout) {
  const auto limit = os::to_timeout(std::max(timeout, std::chrono::nanoseconds::zero()));
  // Not by libc, where a dump could not walk a stopped thread on a CPU with a link register.
  os::bare_system_call(SYS_futex, reinterpret_cast<long>(&word), FUTEX_WAIT_PRIVATE,
                       static_cast<long>(expected),
                       timeout == kForever ? 0 : reinterpret_cast<long>(&limit));
}

void wake_some(std::atomic<std::uint32_t>& word, unsigned count) {
  os::system_call(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count);
}

// With other threads about, registering waits milliseconds for the kernel.
bool enable_process_barrier() {
  return os::libc::is_single_threaded() && !os::in_sandbox() &&
         os::system_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool process_barrier() {
  if (!os::in_sandbox() &&
      os::system_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) {
    return true;
  }
  // A sandbox has come since. A store is visible within microseconds, or at the next timer tick.
  const std::chrono::nanoseconds until = monotonic_time() + std::chrono::milliseconds(20);
  while (monotonic_time() < until) os::sleep_for(until - monotonic_time());
  return false;
}

CancellationHeld::CancellationHeld() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
CancellationHeld::~CancellationHeld() { pthread_setcancelstate(previous_, nullptr); }

void os::sleep_for(std::chrono::nanoseconds time) {
  const std::atomic<std::uint32_t> never_woken{0};
  wait_on_address(never_woken, 0, time);
}

}  // namespace stillpoint
