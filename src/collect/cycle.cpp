// A collection, from its first stop to its last.
//
// There is one algorithm. A stop marks from the roots and from the marked objects on written pages.
// If that finishes within the stop's budget, the stop goes on to reclaim. If not, the heap is
// protected and the marking carries on beside the program, until an allocating thread finds it
// done and tries another stop. A full collection begins by unmarking everything; a minor one
// leaves the old marks; a concurrent one is either, with more than one stop.
#include <stillpoint/system.hpp>

#include <algorithm>
#include <cerrno>

#include "base/stack_hygiene.hpp"
#include "collect/collector.hpp"

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// Marking that is expected to be shorter does not pay for waking, or for creating, a thread.
constexpr nanoseconds kWorthWaking = 200us;
constexpr nanoseconds kWorthCreating = 500us;

constexpr unsigned kMaxRounds = 8;
constexpr unsigned kMaxBudgetedStops = 6;
constexpr std::size_t kRescanBytesPerMicrosecond = 1024;  // A cautious guess; the budget guards.
constexpr nanoseconds kAbortTestInterval = 1ms;

}  // namespace

struct Collector::Stop {
  const PinnedModules* modules = nullptr;
  AbortTest abort_test = nullptr;
  unsigned helpers = 0;
  nanoseconds budget = kForever;
  nanoseconds start{};
  bool aborted = false;
  bool finished = false;
  std::size_t root_bytes = 0;
  std::size_t doomed_bytes = 0;
  Finalizers::Selection finalizable;
};

bool Collector::collect(AbortTest abort_test) {
  if (Thread::attach() == nullptr) return false;
  lock();
  refresh_settings();
  clear_stack_below<kSlowPathStackBytes>();
  return unlock_and_run(Step::kComplete, abort_test);
}

bool Collector::collect_a_little() {
  if (Thread::attach() == nullptr) return false;
  lock();
  refresh_settings();
  const bool due = cycle_.active ? crew_.out_of_work()
                                 : allocated_since_collection() >=
                                       std::max(plan_.min_allocation, plan_.capacity / 8);
  if (due && may_collect()) {
    unlock_and_run(Step::kPlanned);
    lock();
  } else if (cycle_.active && may_collect()) {
    crew_.assist(monotonic_time() + std::min<nanoseconds>(plan_.stop_budget, 1ms));
  }
  const bool more = cycle_.active && may_collect();
  unlock();
  return more;
}

void Collector::begin_concurrent_collection() {
  if (Thread::attach() == nullptr) return;
  lock();
  refresh_settings();
  unlock_and_run(cycle_.active ? Step::kNone : Step::kConcurrent);
}

// Called with the lock held. False if the step was refused or given up.
bool Collector::unlock_and_run(Step step, AbortTest abort_test) {
  if (step == Step::kNone || !may_collect()) {
    unlock();
    return false;
  }
  const CancellationHeld no_cancellation;  // A hook may reach a cancellation point.
  const int saved_errno = errno;
  const std::uint64_t steps_seen = steps_run_;
  const bool whole_heap = step != Step::kPlanned || plan_.scope == Scope::kAll;
  const std::size_t traced = heap_.traced_bytes();
  const bool leader_only = heap_.occupied_bytes(Layout::kDynamic) > traced / 2;
  const nanoseconds expected = whole_heap && plan_.scope == Scope::kYoung
                                   ? nanoseconds(traced / 4)
                                   : std::max(plan_.expected_stop, nanoseconds(traced / 64));
  const bool pays = cycle_.active || step == Step::kConcurrent || plan_.first_stop_budget == 0ns ||
                    (!leader_only && expected > (lasting_helpers_ ? kWorthWaking : kWorthCreating));
  const unsigned wanted = pays ? helper_count() : 0;
  unlock();

  Stop stop;
  stop.abort_test = abort_test;
  stop.helpers = wanted == 0 ? 0 : std::min(wanted, crew_.start_helpers(wanted));
  bool done = false;
  bool returns_memory = false;
  bool joins = false;  // A program with no threads of its own gets none from us.
  with_saved_context([&] {
    with_both_locks([&](const PinnedModules& modules) {
      refresh_settings();
      stop.modules = &modules;
      // Another thread may have done it meanwhile.
      if (!settings_.disabled && (step == Step::kComplete || steps_run_ == steps_seen)) {
        ++steps_run_;
        done = run(step, stop);
      }
      returns_memory = stop.finished && has_memory_to_return(step == Step::kComplete);
      joins = stop.helpers != 0 && !lasting_helpers_ && !cycle_.active;
    });
  });
  if (joins) {
    const HeapLock lock;
    if (!cycle_.active) crew_.retire_helpers();
  }
  if (returns_memory) schedule_memory_return();
  errno = saved_errno;
  return done;
}

bool Collector::run(Step step, Stop& stop) {
  stop.start = monotonic_time();
  if (!crew_.prepare() || (stop.abort_test != nullptr && stop.abort_test() != 0)) return false;
  crew_.halt_background();
  if (!cycle_.active || step == Step::kComplete || marks_are_stale_) {
    begin_cycle(step, stop);
  } else if (catch_up_beside_program(stop)) {
    count_pause(monotonic_time() - stop.start);
    return true;
  } else if (cycle_.stops < kMaxBudgetedStops && tracker_.may_work() &&
             plan_.stop_budget != kForever) {
    stop.budget = plan_.stop_budget * cycle_.stops;
  }

  const bool stopped = run_stop(stop);
  if (!stopped || stop.aborted) {
    abandon_cycle();
    return false;
  }
  if (stop.finished) {
    announce(stop);
  } else {
    crew_.trace_in_background(stop.helpers);
  }
  count_pause(monotonic_time() - stop.start);
  return true;
}

void Collector::begin_cycle(Step step, Stop& stop) {
  // A cycle that begins again takes one stop, or it might never end.
  const bool begins_again = cycle_.active;
  if (begins_again) {
    crew_.discard_work();
  } else {
    client_->on_event(Event::kStart, nullptr);
  }
  const bool minor = step == Step::kPlanned && plan_.scope == Scope::kYoung && !marks_are_stale_ &&
                     tracker_.may_work();
  const std::size_t allocated = allocated_since_collection();
  cycle_ = {
      .active = true,
      .scope = minor ? Scope::kYoung : Scope::kAll,
      .allocated_at_start = allocated,
      .scanned_at_start = crew_.scanned_bytes(),
      .expected_work = minor ? allocated : std::min(heap_.traced_bytes(), statistics_.live_bytes)};
  marks_are_stale_ = false;
  if (step == Step::kConcurrent) {
    stop.budget = 0ns;
  } else if (step != Step::kComplete && !begins_again) {
    stop.budget = plan_.first_stop_budget;
  }
  if (minor) return;
  heap_.unmark_all();
  heap_.root_spans().for_each_set(
      [&](std::size_t head) { crew_.add_rescan(heap_.space().range_of_span(head)); });
}

// Rescans what was written during the last round. False once a stop can do the rest.
bool Collector::catch_up_beside_program(const Stop& stop) {
  if (++cycle_.rounds > kMaxRounds) return false;
  const std::size_t written = tracker_.protect_all(true);
  if (options_.verifies) verifier_.note_dangling_words(false);
  const auto budget = static_cast<std::size_t>(std::min<nanoseconds>(plan_.stop_budget, 1s) / 1us);
  if (!tracker_.may_work() || written <= budget * kRescanBytesPerMicrosecond) return false;
  crew_.trace_in_background(stop.helpers);
  return true;
}

// False if the world could not be stopped.
bool Collector::run_stop(Stop& stop) {
  client_->before_stop();
  client_->on_event(Event::kBeforeStop, nullptr);
  enter(Phase::kStopping);
  {
    const StoppedWorld world;
    if (world) {
      enter(Phase::kRoots, &world);
      client_->on_event(Event::kAfterStop, &world);
      world.for_each_thread([&](Thread& thread) { lasting_helpers_ |= !thread.is_main(); });
      if (cycle_.stops == 0) client_->on_event(Event::kMarkStart, &world);
      Tracer tracer(heap_, crew_, *client_, options_.verifies ? &verifier_ : nullptr);
      tracer_ = &tracer;
      mark_roots(stop, world, tracer);
      stop.root_bytes = tracer.root_bytes();
      enter(Phase::kMarking);
      stop.finished = trace(stop, tracer);
      if (stop.finished) settle_weak_references(stop, tracer);
      tracer_ = nullptr;
      if (stop.finished) {
        reclaim(stop);
      } else if (!stop.aborted) {
        heap_.hold_spans(true);
        tracker_.protect_all(false);
        if (options_.verifies) verifier_.note_dangling_words(false);
        cycle_.stopped_time += monotonic_time() - stop.start;
      }
      if (stop.finished) client_->on_event(Event::kMarkEnd, &world);
      client_->on_event(Event::kBeforeRestart, &world);
      enter(Phase::kResuming);
    } else {
      client_->push_roots(world);  // With no tracer: only to keep the hooks in pairs.
    }
    TextWriter(stop_failure_) << world.failure();
  }
  enter(Phase::kRunning);
  client_->on_event(Event::kAfterRestart, nullptr);
  ++cycle_.stops;
  cycle_.rounds = 0;
  if (stop_failure_[0] == '\0') {
    refused_stops_ = 0;
    return true;
  }
  // Each refusal costs the full patience of a stop, so the heap grows further before each retry.
  refused_stops_ = 2 * refused_stops_ + 2;
  client_->warn("GC Warning: No collection, so the heap grows: %s\n",
                address_of(stop_failure_.data()));
  return false;
}

void Collector::for_each_static_root(const PinnedModules& modules, Client* asked,
                                     StaticRoots::Visitor visit) const {
  // The collector's own state is full of addresses that keep nothing alive.
  const AddressRange own = AddressRange::of(this, sizeof *this);
  const auto visit_included = [&](AddressRange range) {
    roots_.for_each_included(range, [&](AddressRange part) {
      const bool holds_own = part.contains(own);
      if (holds_own) visit({own.end, part.end});
      visit({part.begin, holds_own ? own.begin : part.end});
    });
  };
  if (settings_.scans_modules) {
    modules.for_each_data_segment([&](const DataSegment& segment) {
      if (asked == nullptr || asked->wants_segment(segment)) visit_included(segment.range);
    });
  }
  roots_.added().for_each(visit_included);
}

AddressRange Collector::block_around(Address address) const {
  const std::optional<Object> object = heap_.space().find_object(address);
  return object ? object->range() : AddressRange{};
}

bool Collector::divert_marking(Witness witness, FunctionRef<void()> body) {
  if (!crew_.prepare()) return false;
  Tracer tracer(heap_, crew_, *client_, nullptr);
  tracer.divert_to(witness);
  tracer_ = &tracer;
  body();
  tracer_ = nullptr;
  return true;
}

void Collector::mark_roots(const Stop& stop, const StoppedWorld& world, Tracer& tracer) {
  if (cycle_.scope == Scope::kYoung || cycle_.stops > 0) {
    tracker_.find_written(cycle_.stops == 0 ? WriteTracker::Rescan::kOldObjects
                                            : WriteTracker::Rescan::kMarkedObjects);
    tracer.scan_marked_dynamic_objects();
  }

  for_each_static_root(*stop.modules, client_,
                       [&](AddressRange words) { tracer.scan(words, Offsets::kRegistered); });
  finalizers_.mark_roots(tracer, cycle_.scope);

  // The hook comes before the stacks: it may say where they end.
  client_->push_roots(world);
  world.visit_roots({[&](AddressRange words) { tracer.scan(words, Offsets::kAny); },
                     [&](Address address) { return block_around(address); }});
}

bool Collector::trace(Stop& stop, Tracer& tracer) {
  if (stop.abort_test != nullptr) {
    do {
      stop.aborted = stop.abort_test() != 0;
    } while (!stop.aborted && !tracer.trace(stop.helpers, monotonic_time() + kAbortTestInterval));
    return !stop.aborted;
  }
  if (stop.budget != kForever) {
    const bool at_once = stop.budget == 0ns;
    if (!at_once && tracer.trace(stop.helpers, monotonic_time() + stop.budget)) return true;
    if (tracker_.probe() == nullptr) return false;
  }
  return tracer.trace(stop.helpers, kForever);
}

void Collector::settle_weak_references(Stop& stop, Tracer& tracer) {
  enter(Phase::kWeakReferences);
  const Space& space = heap_.space();
  crew_.gather_marks(cycle_.scope);
  if (options_.verifies) verifier_.check(cycle_.scope == Scope::kAll && cycle_.stops == 0);
  const std::size_t scanned_before = crew_.scanned_bytes();
  client_->after_marking(cycle_.scope);
  short_links_.clear_dead(space, cycle_.scope);
  const bool had_finalizers = finalizers_.registered().size() != 0;
  stop.finalizable = finalizers_.select(tracer, cycle_.scope, settings_.java_finalization);
  if (options_.verifies && had_finalizers) verifier_.check(false);
  long_links_.clear_dead(space, cycle_.scope);  // What the client marks next is dead all the same.
  client_->before_reclaim(cycle_.scope);
  stop.doomed_bytes = crew_.scanned_bytes() - scanned_before;
  short_links_.sweep(space, cycle_.scope);
  long_links_.sweep(space, cycle_.scope);
}

void Collector::reclaim(Stop& stop) {
  enter(Phase::kReclaiming);
  if (observer_ != nullptr) observer_->before_reclaim(cycle_.scope);
  const std::size_t allocated = allocated_since_collection();
  heap_.hold_spans(false);
  caches_.before_reclaim(heap_, cycle_.scope, settings_.keeps_freed_slots);
  if (options_.verifies) verifier_.poison_unreached();
  const Reclaimed reclaimed = heap_.reclaim(cycle_.scope);
  caches_.after_reclaim(heap_);
  crew_.discard_work();
  if (options_.verifies) verifier_.note_dangling_words(true);

  const std::size_t watched = finalizers_.registered().size() + short_links_.targets().size() +
                              long_links_.targets().size();
  const std::size_t traced = heap_.traced_bytes();
  const bool concurrent = cycle_.stops > 0;
  statistics_.live_bytes = heap_.occupied_bytes();
  cycle_.stopped_time += monotonic_time() - stop.start;
  policy_.record(
      {.scope = cycle_.scope,
       .concurrent = concurrent,
       .preempted_minor = cycle_.scope != plan_.scope,
       .assisted = cycle_.assisted,
       .stopped_time = cycle_.stopped_time,
       .tracking_time = tracker_.take_time_spent(),
       .elapsed = stop.start - std::exchange(last_collection_, stop.start),
       .allocated = allocated,
       .allocated_while_marking = allocated - std::min(allocated, cycle_.allocated_at_start),
       .recovered = reclaimed.bytes,
       .young_survival = reclaimed.young_survival(allocated),
       .traced = traced,
       .untraced = statistics_.live_bytes - traced,
       .beside_holes = reclaimed.traced_beside_holes,
       .doomed = stop.doomed_bytes,
       .roots = stop.root_bytes + watched * kWatchOverheadBytes,
       .watched = watched},
      limits());
  allocation_baseline_ =
      heap_.claimed_bytes_ever() + overhead_bytes_ - heap_.large_bytes_ever_freed();
  cycle_.active = false;
  ++(concurrent                      ? statistics_.concurrent_collections
     : cycle_.scope == Scope::kYoung ? statistics_.minor_collections
                                     : statistics_.full_collections);
  const Summary summary{cycle_.scope, concurrent, cycle_.stopped_time, reclaimed.bytes,
                        statistics_.live_bytes};
  client_->on_collected(summary);
  if (observer_ != nullptr) observer_->on_collected(summary);

  replan();
  if (plan_.scope == Scope::kYoung) {
    const bool was_one_full_stop = cycle_.scope == Scope::kAll && !concurrent;
    if (was_one_full_stop) tracker_.find_written(WriteTracker::Rescan::kNothing);
    tracker_.protect_old(was_one_full_stop && plan_.fills_every_hole);
    if (!tracker_.may_work()) replan();
  } else if (plan_.first_stop_budget != 0ns) {
    tracker_.unprotect_all();
  }
}

// What the program is told once it runs again, since its hooks may need any lock.
void Collector::announce(const Stop& stop) {
  client_->on_event(Event::kReclaimStart, nullptr);
  for (const ReadyFinalizer& ready : finalizers_.newest_ready(stop.finalizable.ready_count)) {
    client_->on_finalizable(ready.object);
  }
  if (stop.finalizable.in_cycle != 0) {
    client_->warn("GC Warning: A finalizable object at %p can reach itself, so it never dies\n",
                  stop.finalizable.in_cycle);
  }
  client_->on_event(Event::kReclaimEnd, nullptr);
  client_->on_event(Event::kEnd, nullptr);
}

// Nothing is freed. Some live objects are left unmarked, so only a full collection can follow.
void Collector::abandon_cycle() {
  crew_.discard_work();
  heap_.hold_spans(false);
  cycle_.active = false;
  marks_are_stale_ = true;
}

void Collector::count_pause(nanoseconds pause) {
  statistics_.total_pause += pause;
  statistics_.longest_pause = std::max(statistics_.longest_pause, pause);
  if (observer_ != nullptr) observer_->on_pause(pause);
}

}  // namespace stillpoint::gc
