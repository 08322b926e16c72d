// Threads of every mode come and go, stop each other in every way, and check that a stopped
// thread is whole. Each keeps two counters equal outside its critical regions; they are plain
// variables, so ThreadSanitizer also checks the ordering that a stop promises.
//
// Usage: threads_soak STOPS [SEED]

#include <stillpoint/modules.hpp>
#include <stillpoint/threads.hpp>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "base/check.hpp"

namespace stillpoint {
namespace {

constexpr int kLanes = 5;
constexpr auto kPatience = std::chrono::seconds(60);

std::atomic<long> stops_left;

struct Ledger {
  long first = 0;
  long second = 0;
  long audits = 0;  // Written by whoever stops the thread, and read by the thread.
};

void audit(const StoppedThread& stopped) {
  const Thread& thread = stopped.thread();
  SP_CHECK(!thread.in_critical_region(), "thread ", thread.id(), " stopped in a critical region");
  auto* ledger = static_cast<Ledger*>(thread.runtime_data());
  if (ledger == nullptr) return;
  SP_CHECK(ledger->first == ledger->second, "thread ", thread.id(), " is torn");
  ++ledger->audits;
}

void stop_world() {
  const StoppedWorld world(kPatience);
  SP_CHECK(world, world.failure());
  world.inspect_threads(audit);
  std::size_t bytes = 0;
  world.visit_roots(
      {[&](AddressRange words) { bytes += words.size(); }, [](Address) { return AddressRange{}; }});
  SP_CHECK(bytes > 0, "no roots");
  world.inspect_threads(audit);
}

// Threads that suspend each other could all end up suspended, so only one does at a time.
void suspend_briefly(ThreadRef other) {
  static Mutex turn;
  if (other.get() == Thread::current() || !turn.try_lock()) return;
  if (suspend(other, kPatience) == StopResult::kDone) {
    SP_CHECK(handshake(other, audit, kPatience) != StopResult::kStalled, "suspended, yet running");
    SP_CHECK(resume(other) == StopResult::kDone, "a suspended thread got away");
  }
  turn.unlock();
}

void work(Ledger& ledger) {
  const CriticalRegion critical(*Thread::current());
  ++ledger.first;
  for (int turn = 0; turn < 20; ++turn) std::atomic_signal_fence(std::memory_order_seq_cst);
  ledger.second += ledger.audits >= 0;
}

void act(Ledger& ledger, std::minstd_rand& random) {
  const auto someone = [&] { return find_thread_by_id(random() % (2 * kLanes)); };
  switch (random() % 256) {
    case 0:
    case 1:
      --stops_left;
      // ThreadSanitizer would hold back the signal from a thread that waits for the loader.
      if (Thread::current()->stop_mode() != StopMode::kCooperative) return stop_world();
      return with_pinned_modules([](const PinnedModules&) { stop_world(); });
    case 2:
      return SP_CHECK(handshake(someone(), audit, kPatience) != StopResult::kStalled, "stalled");
    case 3:
      return suspend_briefly(someone());
    case 4:
      return run_blocking([] { yield_cpu(); });
    case 5 ... 20:
      return run_blocking([&] { run_active([&] { work(ledger); }); });
    default:
      return work(ledger);
  }
}

void* live_briefly(void* seed) {
  std::minstd_rand random(address_of(seed));
  Thread& self = *Thread::current();
  Ledger ledger;
  self.set_stop_mode(static_cast<StopMode>(random() % 3));
  self.set_runtime_data(&ledger);
  for (auto steps = random() % 20'000; steps > 0; --steps) act(ledger, random);
  self.set_runtime_data(nullptr);
  self.set_stop_mode(StopMode::kPreemptive);
  return seed;
}

void* keep_lane_busy(void* seed) {
  for (std::minstd_rand random(address_of(seed)); stops_left > 0;) {
    NativeHandle thread;
    void* given = pointer_to(random());
    void* returned = nullptr;
    SP_CHECK(create_thread(&thread, nullptr, live_briefly, given) == 0, "cannot create a thread");
    SP_CHECK(join_thread(thread, &returned) == 0 && returned == given, "wrong exit value");
  }
  return nullptr;
}

}  // namespace
}  // namespace stillpoint

int main(int count, char** arguments) {
  using namespace stillpoint;
  const long stops = count > 1 ? std::strtol(arguments[1], nullptr, 10) : 0;
  const long seed = count > 2 ? std::strtol(arguments[2], nullptr, 10) : 1;
  SP_CHECK(stops > 0, "usage: threads_soak STOPS [SEED]");
  stops_left = stops;
  NativeHandle lanes[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    SP_CHECK(
        create_thread(&lanes[lane], nullptr, keep_lane_busy, pointer_to(seed * kLanes + lane)) == 0,
        "cannot create a thread");
  }
  for (const NativeHandle lane : lanes) join_thread(lane, nullptr);
  std::printf("%ld stops\n", stops - stops_left);
}
