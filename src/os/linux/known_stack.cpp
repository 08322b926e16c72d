#include "os/known_stack.hpp"

#include <stillpoint/memory.hpp>

#include <atomic>

#include "os/thread_memory.hpp"
#include "os/threads.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kFurthestProbe = 64 << 20;

// A signal handler that interrupts an update sees either nothing or a smaller range.
constinit thread_local AddressRange known;

}  // namespace

// libc puts a thread's descriptor at the cold end of its stack, and a guard page at the other.
AddressRange known_own_stack(Address sp) {
  if (known.end == 0) {
    const Address descriptor = current_thread_handle();
    const AddressRange start = current_thread_id() == first_thread_id()
                                   ? current_stack(false).bounds
                                   : AddressRange{align_down(descriptor, page_size()), descriptor};
    known.begin = start.begin;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    known.end = start.end;
  }
  for (Address begin = known.begin; sp < begin && begin - sp <= kFurthestProbe;) {
    if (!is_readable({begin - 1, begin})) break;
    known.begin = begin -= page_size();
  }
  return known;
}

}  // namespace stillpoint::os
