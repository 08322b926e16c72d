// Decides when the next collection comes and of what kind, from what the last ones cost.
//
// It is arithmetic only: it reads no clock and no heap, and knows no program.
//
// Memory. A full collection sets the heap's capacity: what is live, plus an allowance in
// proportion to the work of marking it. That is libgc's rule, so the two need the same memory.
//
// Generations. The minor collections between two full ones are an epoch. A minor collection earns
// the bytes it recovers, since they put off the full one. The epoch goes on while the next is
// expected to cost less per byte than the epoch has so far, its full collection included. An epoch
// that did worse than full collections alone doubles the wait before the next is tried.
//
// Pauses. Once a full stop would be long, stops get a time budget and marking that overruns it
// goes on beside the program. The young size is then steered to fit the budget.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "heap/heap.hpp"

namespace stillpoint::gc {

enum class Mode : std::uint8_t { kAutomatic, kFull, kMinor, kConcurrent };

// What a collection found, and what it cost.
struct Outcome {
  Scope scope = Scope::kAll;
  bool concurrent = false;
  bool preempted_minor = false;  // The heap was protected for a minor collection instead.
  bool assisted = false;  // The program had to help, or the markers would have fallen behind.
  std::chrono::nanoseconds stopped_time{};
  std::chrono::nanoseconds tracking_time{};  // Outside the stops.
  std::chrono::nanoseconds elapsed{};        // Since the collection before, like the next.
  std::size_t allocated = 0;
  std::size_t allocated_while_marking = 0;
  std::size_t recovered = 0;
  std::optional<double> young_survival{};  // Unless too few were sampled.
  std::size_t traced = 0;                  // What is left, with and without pointers.
  std::size_t untraced = 0;
  std::size_t beside_holes = 0;  // Of that, traced and about to get young neighbours.
  std::size_t doomed = 0;        // Kept only for finalizers.
  std::size_t roots = 0;
  std::size_t watched = 0;  // Finalizers and weak links that are left.
};

struct Limits {
  Mode mode = Mode::kAutomatic;
  bool can_track = true;
  bool frugal = false;
  std::size_t divisor = 3;
  std::size_t min_allowance = 0;
  std::size_t promised = 0;  // The program asked for a heap of at least this size.
  std::size_t resident = 0;
  std::size_t ceiling = SIZE_MAX;  // More memory than this would get the process killed.
  std::optional<std::chrono::nanoseconds> pause_target{};
};

struct Plan {
  Scope scope = Scope::kAll;
  bool fills_every_hole = false;  // The young size is all the room there is.
  // Collect rather than make more than `capacity` resident, once `min_allocation` is allocated.
  std::size_t capacity = 0;
  std::size_t min_allocation = 0;
  // Collect after this much in any case.
  std::size_t max_allocation = SIZE_MAX;
  // And after this much if many finalizers were registered: they may hold scarcer things.
  std::size_t max_finalizable_allocation = SIZE_MAX;
  // How long the first stop may mark before the rest is done beside the program; then the others.
  std::chrono::nanoseconds first_stop_budget = std::chrono::nanoseconds::max();
  std::chrono::nanoseconds stop_budget = std::chrono::nanoseconds::max();
  std::size_t runway = 0;  // What the program may allocate meanwhile.
  std::chrono::nanoseconds expected_stop{};
};

class Policy {
 public:
  void record(const Outcome& outcome, const Limits& limits);
  Plan plan(const Limits& limits) const;

 private:
  using Nanoseconds = std::chrono::duration<double, std::nano>;

  void record_full(const Outcome& outcome, const Limits& limits);
  void record_minor(const Outcome& outcome, const Limits& limits);

  std::size_t marking_work(const Limits& limits) const;
  std::size_t capacity(const Limits& limits) const;
  std::size_t headroom(const Limits& limits) const;
  Nanoseconds expected_full_stop() const;
  Nanoseconds long_stop(const Limits& limits) const;
  bool full_stop_is_long(const Limits& limits) const;
  Nanoseconds stop_budget(const Limits& limits) const;
  std::size_t epoch_limit(const Limits& limits) const;
  bool minor_pays(std::size_t young, const Limits& limits) const;

  Outcome last_full_;
  Outcome last_;
  std::size_t floating_ = 0;
  std::size_t resident_at_full_ = 0;
  double young_survival_ = 0;
  Nanoseconds full_cost_{};  // Of the last one, had it been a single stop.
  double runway_share_ = 0.5;

  unsigned minors_ = 0;
  Nanoseconds epoch_cost_{};
  std::size_t epoch_recovered_ = 0;
  std::size_t epoch_allocated_ = 0;
  Nanoseconds minor_cost_{};  // Smoothed, like the next.
  double minor_yield_ = 0;
  std::size_t paced_young_ = std::size_t{4} << 20;
  unsigned patience_ = 0;  // Full collections to wait after the next epoch that does not pay.
  unsigned waiting_ = 0;
};

}  // namespace stillpoint::gc
