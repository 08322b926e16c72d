// What the collector tells a tool that watches it. Unlike the client, the tool changes nothing.
#pragma once

#include <stillpoint/stop.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "heap/heap.hpp"

namespace stillpoint::gc {

struct Summary;

// The parts of a stop, in order. One that does not end its collection skips two, and one that is
// refused goes from the first to the last.
enum class Phase : std::uint8_t {
  kStopping,
  kRoots,
  kMarking,
  kWeakReferences,
  kReclaiming,
  kResuming,
  kRunning,
};

// A helper's turn at marking, which has just ended.
struct HelperShift {
  unsigned helper;
  std::chrono::nanoseconds start;
  std::size_t scanned_bytes;
};

// Called with the heap lock held, unless it says otherwise.
class Observer {
 public:
  // As the phase begins. Only kRoots comes with the world.
  virtual void on_phase(Phase phase, const StoppedWorld* world) = 0;
  // The calling thread has just spent this long on the collector's work.
  virtual void on_pause(std::chrono::nanoseconds pause) = 0;
  // The marks are final.
  virtual void before_reclaim(Scope scope) = 0;
  virtual void on_collected(const Summary& summary) = 0;

  // On that helper, with no lock.
  virtual void on_shift(const HelperShift& shift) = 0;
  // A thread of the program needs more memory. It has the lock only if its call is nested.
  virtual void before_claim() = 0;

 protected:
  ~Observer() = default;
};

}  // namespace stillpoint::gc
