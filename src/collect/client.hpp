// What the collector asks of the program that it serves.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/modules.hpp>
#include <stillpoint/stop.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "collect/policy.hpp"
#include "collect/write_tracker.hpp"

namespace stillpoint::gc {

// Fixed when the collector starts.
struct Options {
  Mode mode = Mode::kAutomatic;
  Tracking tracking = Tracking::kAutomatic;
  bool verifies = false;
  std::size_t stress_bytes = 0;  // Collect after this much allocation; 0 for no stress.
  unsigned markers = 0;          // With the collecting thread; 0 for one per CPU.
  PageAccess access = PageAccess::kReadWrite;
};

// True to give up. It is asked before and during the marking, with the heap lock held.
using AbortTest = int (*)();

// The program may change these at any time, so they are read at each use.
struct Settings {
  bool interior_pointers = true;
  bool scans_modules = true;
  bool java_finalization = true;
  bool disabled = false;
  bool automatic = true;  // Allocation may start a collection.
  bool frugal = false;    // Collect sooner rather than grow.
  bool returns_memory = true;
  bool keeps_freed_slots = false;  // So that none is later taken for a leak.
  std::size_t divisor = 3;
  std::size_t min_allowance = 0;
  std::size_t max_heap_bytes = SIZE_MAX;
  std::size_t retries = 0;  // Further collections before memory counts as exhausted.
  std::optional<std::chrono::nanoseconds> pause_target;
  AbortTest abort_test = nullptr;  // For the collections that allocation starts.
};

// In libgc's order, which is not that of time.
enum class Event : std::uint8_t {
  kStart,
  kMarkStart,
  kMarkEnd,
  kReclaimStart,
  kReclaimEnd,
  kEnd,
  kBeforeStop,
  kAfterStop,
  kBeforeRestart,
  kAfterRestart,
};

struct Summary {
  Scope scope;
  bool concurrent;
  std::chrono::nanoseconds stopped_time;
  std::size_t reclaimed_bytes;
  std::size_t live_bytes;
};

// Every call is made on a thread of the program, inside a call to the collector, and with the
// heap lock held unless it says otherwise.
class Client {
 public:
  virtual Settings settings() const = 0;

  // Each stop calls before_stop and then push_roots, once each, even if it fails.
  virtual void before_stop() = 0;
  virtual void push_roots(const StoppedWorld& world) = 0;
  virtual bool wants_segment(const DataSegment& segment) = 0;
  virtual void run_mark_procedure(std::size_t procedure, Address object, Address environment) = 0;

  virtual void on_event(Event event, const StoppedWorld* world) = 0;
  // In the last stop, these two may mark more: before links and finalizers are settled, and after.
  virtual void after_marking(Scope scope) = 0;
  virtual void before_reclaim(Scope scope) = 0;
  virtual void on_collected(const Summary& summary) = 0;  // The world is still stopped.
  virtual void on_finalizable(Address object) = 0;
  virtual void on_heap_resize() = 0;
  // `format` is a printf format for one word. It outlives the program's use of it.
  virtual void warn(const char* format, Address argument) = 0;

  // Finalizers are waiting. No lock is held, and this may allocate or never return.
  virtual void offer_finalizers() = 0;

 protected:
  ~Client() = default;
};

}  // namespace stillpoint::gc
