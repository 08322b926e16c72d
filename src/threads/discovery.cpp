// Attaching threads that others created
//
// Unless the system lets it be done from outside, only a thread can set its own thread-local
// pointer and exit hook, so each is interrupted and attaches itself in the handler. It may hold any
// lock there, so the discoverer, which holds the registry's, supplies the record and lists it.

#include "threads/discovery.hpp"

#include <stillpoint/stop.hpp>
#include <stillpoint/system.hpp>

#include <algorithm>

#include "base/mapped_vector.hpp"
#include "os/outside_control.hpp"
#include "os/threads.hpp"
#include "threads/parking.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;

// Taken, by setting it to zero, either by the thread that it names or by the discoverer.
constinit std::atomic<NativeId> invited{0};
constinit ThreadRecord* offered_record = nullptr;
constinit std::atomic<std::uint32_t> accepted{0};
constinit bool at_every_stop = false;  // Guarded by the registry's lock.

bool attach_from_outside(NativeId id, ThreadRecord& record) {
  const std::optional<os::ForeignThread> thread = os::retain_thread(id);
  if (thread) record.begin_life(id, thread->handle, thread->stack);
  return thread.has_value();
}

bool invite(NativeId id, ThreadRecord& record) {
  offered_record = &record;
  accepted.store(0, std::memory_order_relaxed);
  invited.store(id, std::memory_order_release);
  os::InterruptState notes;
  os::interrupt(id, notes, os::Urgency::kFirst, record.frozen_context);
  const auto deadline = monotonic_time() + kDefaultPatience;
  while (accepted.load(std::memory_order_acquire) == 0) {
    wait_on_address(accepted, 0, 1ms);
    const bool hopeless =
        !os::thread_exists(id) || !os::accepts_interrupts(id) || monotonic_time() > deadline;
    if (hopeless && invited.exchange(0, std::memory_order_relaxed) == id) return false;
  }
  return true;
}

struct Discovery {
  unsigned attached;
  bool is_complete;  // No thread was passed over for want of memory, or as only half created.
};

Discovery discover() {
  MappedVector<NativeId> known;
  bool listed_all = known.push_back(os::current_thread_id());
  registry::attached().for_each([&](const Thread& thread) {
    listed_all = listed_all && known.push_back(thread.native_id());
  });
  // libc++ keeps the plain sort of integers in its library.
  std::ranges::sort(known, [](NativeId a, NativeId b) { return a < b; });

  unsigned discovered = 0;
  bool missed_any = false;
  os::for_each_thread_in_process([&](NativeId id) {
    if (!listed_all || std::ranges::binary_search(known, id) || !os::accepts_interrupts(id)) return;
    ThreadRecord* record = registry::reserve_record();
    listed_all = record != nullptr;
    if (!listed_all) return;
    prepare_to_request(/*spin=*/false);
    if (!(os::controls_from_outside() ? attach_from_outside : invite)(id, *record)) {
      missed_any |= os::thread_exists(id);
      return registry::release_record(*record);
    }
    registry::enlist(*record);
    ++discovered;
  });
  known.release();
  return {discovered, listed_all && !missed_any};
}

}  // namespace

void answer_discovery() {
  NativeId self = os::current_thread_id();
  if (!invited.compare_exchange_strong(self, 0, std::memory_order_acquire)) return;
  registry::adopt(*offered_record, os::current_stack(/*may_allocate=*/false));
  accepted.store(1, std::memory_order_release);
  wake_one(accepted);
}

unsigned discover_threads() {
  const registry::Lock lock;
  return discover().attached;
}

bool discover_threads_at_every_stop() {
  const registry::Lock lock;
  at_every_stop = os::controls_from_outside();
  return at_every_stop;
}

bool discovers_at_every_stop() { return at_every_stop; }

std::optional<unsigned> discover_every_thread() {
  const Discovery found = discover();
  return found.is_complete ? std::optional(found.attached) : std::nullopt;
}

}  // namespace stillpoint
