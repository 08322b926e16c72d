#include "os/known_stack.hpp"

#include <stillpoint/memory.hpp>

#include <atomic>

#include "os/linux/libc.hpp"
#include "os/linux/system_call.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kFurthestProbe = 64 << 20;

// A signal handler that interrupts an update sees either nothing or a smaller range.
constinit thread_local AddressRange known;

}  // namespace

// It starts from the cold end and goes down page by page. The guard page stops it from straying
// into another mapping.
AddressRange known_own_stack(Address sp) {
  if (known.end == 0) {
    const bool is_first = system_call(SYS_gettid) == system_call(SYS_getpid);
    const Address end = is_first ? libc::main_stack_end() : libc::created_stack_end();
    known.begin = align_down(end, page_size());
    std::atomic_signal_fence(std::memory_order_seq_cst);
    known.end = end;
  }
  for (Address begin = known.begin; sp < begin && begin - sp <= kFurthestProbe;) {
    if (!is_readable({begin - 1, begin})) break;
    known.begin = begin -= page_size();
  }
  return known;
}

}  // namespace stillpoint::os
