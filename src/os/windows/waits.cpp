// Waiting on an address
//
// WaitOnAddress keeps its sleepers in a table with locks, which it shares with every critical
// section and SRW lock of the program. A thread that is frozen while it holds one of them would
// keep the collector from waking its helpers. So this has a table of its own that needs no lock,
// and sleeps and wakes with the two system calls that WaitOnAddress itself is made of.

#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include "os/threads.hpp"
#include "os/windows/slot_pool.hpp"
#include "os/windows/thread_table.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// A timeout ends at a tick of the system's clock, and those are up to 16 ms apart.
constexpr nanoseconds kShortestSleep = 1ms;

struct Sleeper {
  std::atomic<DWORD> thread;        // Zero if the slot is free.
  std::atomic<std::uint32_t> turn;  // Odd from before the sleep until somebody has woken it.
  std::atomic<const void*> address;
  std::atomic<std::uint32_t> counted;  // The last turn that a waker has taken credit for.
};

// True for one waker of each sleep, even if the sleeper has already got up and gone.
bool take_credit(Sleeper& sleeper, std::uint32_t turn) {
  std::uint32_t last = sleeper.counted.load(std::memory_order_relaxed);
  while (static_cast<std::int32_t>(turn - last) > 0) {
    if (sleeper.counted.compare_exchange_weak(last, turn, std::memory_order_relaxed)) return true;
  }
  return false;
}

using Bucket = os::SlotPool<Sleeper, 4>;
constexpr unsigned kBucketBits = 6;
constinit Bucket buckets[1 << kBucketBits];

Bucket& bucket_of(const void* address) {
  return buckets[(address_of(address) * 0x9e3779b97f4a7c15ULL) >> (64 - kBucketBits)];
}

void sleep_until_alerted(const void* address, nanoseconds timeout) {
  if (timeout != kForever) {
    LARGE_INTEGER relative;
    relative.QuadPart = -(timeout / 100ns);
    NtWaitForAlertByThreadId(address, &relative);
  } else if (os::process_is_exiting()) {
    // Whoever could wake this thread is dead. The system's own locks end the process likewise.
    TerminateProcess(GetCurrentProcess(), os::exit_code_of_killed_threads());
  } else {
    NtWaitForAlertByThreadId(address, nullptr);
  }
}

}  // namespace

void yield_cpu() { SwitchToThread(); }

void wait_on_address(const std::atomic<std::uint32_t>& word, std::uint32_t expected,
                     nanoseconds timeout) {
  if (timeout < kShortestSleep) return yield_cpu();
  Sleeper* self = bucket_of(&word).claim([id = GetCurrentThreadId()](Sleeper& slot) {
    DWORD none = 0;
    return slot.thread.load(std::memory_order_relaxed) == 0 &&
           slot.thread.compare_exchange_strong(none, id);
  });
  if (self == nullptr) return Sleep(1);
  self->address.store(&word, std::memory_order_release);
  // Sequentially consistent: either this sees the new word, or the waker sees the odd turn.
  const std::uint32_t turn = self->turn.fetch_add(1) + 1;
  if (word.load() == expected) sleep_until_alerted(&word, timeout);
  self->turn.store(turn + 1, std::memory_order_release);
  self->thread.store(0, std::memory_order_release);
}

void wake_some(std::atomic<std::uint32_t>& word, unsigned count) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  bucket_of(&word).find([&](Sleeper& sleeper) {
    if (count == 0) return true;
    const std::uint32_t turn = sleeper.turn.load();
    if (turn % 2 == 0 || sleeper.address.load() != &word) return false;
    const DWORD thread = sleeper.thread.load();
    if (sleeper.turn.load() != turn) return false;  // Those two may be of a later sleep.
    // The alert comes first, so that a waker frozen in between hides no sleeper from the next.
    const bool lives = NT_SUCCESS(NtAlertThreadByThreadId(os::as_handle(thread)));
    std::uint32_t asleep = turn;
    sleeper.turn.compare_exchange_strong(asleep, turn + 1);
    if (lives && take_credit(sleeper, turn)) --count;
    return false;
  });
}

void os::sleep_for(nanoseconds time) {
  const nanoseconds until = monotonic_time() + time;
  for (; time > 0ns; time = until - monotonic_time()) {
    time < kShortestSleep ? yield_cpu() : sleep_until_alerted(&until, time);
  }
}

// Windows has no cancellation.
CancellationHeld::CancellationHeld() = default;
CancellationHeld::~CancellationHeld() {}  // Windows has no cancellation.

}  // namespace stillpoint
