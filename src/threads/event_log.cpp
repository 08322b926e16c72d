// Each slot is a small sequence lock: a writer takes it by marking it busy and publishes the
// event's number last, and a reader accepts what it copied only if that number has not changed.

#include "threads/event_log.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/system.hpp>

#include <algorithm>
#include <atomic>

namespace stillpoint {
namespace {

constexpr std::uint64_t kBusy = ~std::uint64_t{0};

struct Slot {
  std::atomic<std::uint64_t> sequence;
  std::atomic<std::uint64_t> time_ns;
  std::atomic<std::uint64_t> address;
  std::atomic<std::uint32_t> thread_id;
  std::atomic<EventKind> kind;
};

// Mapped, because static data is scanned by every collection.
constinit std::atomic<Slot*> ring{nullptr};
alignas(cpu::kCacheLineBytes) constinit std::atomic<std::uint64_t> last_sequence{0};

}  // namespace

void open_event_log() {
  if (ring.load(std::memory_order_relaxed) != nullptr) return;
  ring.store(static_cast<Slot*>(map_pages(kEventLogCapacity * sizeof(Slot))),
             std::memory_order_release);
}

void log_event(EventKind kind, const Thread& thread, Address address) {
  Slot* slots = ring.load(std::memory_order_acquire);
  if (slots == nullptr) return;
  const std::uint64_t sequence = last_sequence.fetch_add(1, std::memory_order_relaxed) + 1;
  Slot& slot = slots[sequence % kEventLogCapacity];
  // A writer from a lap ago is still here. Losing this event is better than waiting.
  if (slot.sequence.exchange(kBusy, std::memory_order_acquire) == kBusy) return;
  slot.time_ns.store(monotonic_time().count(), std::memory_order_release);
  slot.address.store(address, std::memory_order_release);
  slot.thread_id.store(thread.id(), std::memory_order_release);
  slot.kind.store(kind, std::memory_order_release);
  slot.sequence.store(sequence, std::memory_order_release);
}

std::size_t read_events(std::span<Event> events, std::uint64_t after) {
  const Slot* slots = ring.load(std::memory_order_acquire);
  const std::uint64_t last = last_sequence.load(std::memory_order_relaxed);
  if (slots == nullptr || after >= last) return 0;
  after = std::max(after, last - std::min<std::uint64_t>(last, kEventLogCapacity));
  std::size_t count = 0;
  for (std::uint64_t sequence = after + 1; sequence <= last && count < events.size(); ++sequence) {
    const Slot& slot = slots[sequence % kEventLogCapacity];
    if (slot.sequence.load(std::memory_order_acquire) != sequence) continue;
    const Event event{sequence, slot.time_ns.load(std::memory_order_acquire),
                      slot.address.load(std::memory_order_acquire),
                      slot.thread_id.load(std::memory_order_acquire),
                      slot.kind.load(std::memory_order_acquire)};
    if (slot.sequence.load(std::memory_order_relaxed) == sequence) events[count++] = event;
  }
  return count;
}

}  // namespace stillpoint
