// The markers, and how they share work.
//
// Each marker has a private stack. One that runs dry says so, and a busy one then moves the older
// half of its stack to a common pool, so the busy path has no atomic instruction of its own.
//
// The leader is whichever client thread holds the heap lock. The helpers are workers, which run
// beside the leader in a stopped world or on their own while the program runs.
#pragma once

#include <stillpoint/function_ref.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/workers.hpp>

#include <array>
#include <atomic>
#include <chrono>

#include "collect/marker.hpp"
#include "collect/observer.hpp"

namespace stillpoint::gc {

// Needs the heap lock, except for start_helpers.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what markers poll has its own line.
class MarkCrew {
 public:
  static constexpr unsigned kMaxHelpers = 15;
  using DynamicScanner = FunctionRef<void(const Object&)>;

  constexpr MarkCrew(Heap& heap, const Displacements& displacements)
      : heap_(heap), displacements_(displacements) {}

  void observe(Observer& observer) { observer_ = &observer; }
  // False without memory for the leader.
  bool prepare();
  Marker& leader() { return *markers_[0]; }

  // Creates threads, so it needs no lock to be held.
  unsigned start_helpers(unsigned count) { return team_.start(count, "gc-marker"); }
  void retire_helpers();

  // Queues part of the heap whose marked objects must be scanned again.
  void add_rescan(AddressRange pages);

  // In a stopped world. True if no work is left; false if the deadline came first.
  bool trace(unsigned helpers, std::chrono::nanoseconds deadline, DynamicScanner scan_dynamic);

  // While the program runs. Dynamic objects are marked, but left for the next stop to scan.
  void trace_in_background(unsigned helpers);
  void assist(std::chrono::nanoseconds deadline);
  // Waits until the helpers have put their work back.
  void halt_background();
  bool has_background() const { return in_background_; }
  bool out_of_work() const;

  // Once the marking is done: moves the helpers' marks to where everything else looks for them.
  void gather_marks(Scope scope);

  // Never decreases.
  std::size_t scanned_bytes() const;
  // True if work was dropped for lack of memory: every marked object must be rescanned.
  bool take_overflow();
  void discard_work();
  // In a child process, where a helper may have vanished in the middle of anything.
  void forget_helpers();

 private:
  struct Shift {
    Marker& marker;
    std::chrono::nanoseconds deadline = kForever;
    const DynamicScanner* scan_dynamic = nullptr;  // Only the leader has one.
  };

  unsigned enlist_helpers(unsigned wanted);
  void help(unsigned index);
  void work(const Shift& shift);
  bool drain(const Shift& shift);
  void pass_on_dynamic(const Shift& shift);
  bool must_stop(const Shift& shift);
  bool take_work(const Shift& shift);
  bool await_work(const Shift& shift);
  void share(Marker& marker, std::size_t count);
  void publish();

  Heap& heap_;
  const Displacements& displacements_;
  Observer* observer_ = nullptr;
  WorkerTeam team_;
  std::array<Marker*, kMaxHelpers + 1> markers_{};
  bool world_stopped_ = false;
  bool in_background_ = false;
  bool helpers_have_marks_ = false;

  Mutex mutex_;  // Guards the three pools, and changes of the two counts below.
  MappedVector<Work> pool_;
  MappedVector<Work> dynamic_;
  MappedVector<AddressRange> rescans_;
  bool overflowed_ = false;

  alignas(cpu::kCacheLineBytes) std::atomic<std::uint32_t> busy_ = 0;
  std::atomic<std::uint32_t> on_offer_ = 0;  // Which pools have something.
  std::atomic<std::uint32_t> hungry_ = 0;
  std::atomic<std::uint32_t> sleepers_ = 0;
  std::atomic<std::uint32_t> bell_ = 0;
  std::atomic<bool> halted_ = false;
};

}  // namespace stillpoint::gc
