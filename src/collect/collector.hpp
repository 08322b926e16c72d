// The collector: the heap and everything that decides what lives in it, under one lock.
//
// Only a thread of the program, inside a call to the collector, stops the world or runs a hook.
// The loader's lock comes before the heap lock, so a thread that finds a collection due lets go of
// the heap lock, pins the modules, and asks again whether the collection is still needed.
#pragma once

#include <stillpoint/modules.hpp>
#include <stillpoint/stop.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/workers.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>

#include "collect/biased_mutex.hpp"
#include "collect/client.hpp"
#include "collect/finalizers.hpp"
#include "collect/mark_crew.hpp"
#include "collect/observer.hpp"
#include "collect/policy.hpp"
#include "collect/static_roots.hpp"
#include "collect/tracer.hpp"
#include "collect/verifier.hpp"
#include "collect/weak_links.hpp"
#include "collect/write_tracker.hpp"
#include "heap/heap.hpp"
#include "heap/thread_cache.hpp"
#include "os/thread_local.hpp"

namespace stillpoint::gc {

// Covers the frames between an entry point and the snapshot of the thread's roots.
inline constexpr std::size_t kSlowPathStackBytes = 1024;

struct Statistics {
  std::uint64_t full_collections = 0;
  std::uint64_t minor_collections = 0;
  std::uint64_t concurrent_collections = 0;
  std::chrono::nanoseconds total_pause{};
  std::chrono::nanoseconds longest_pause{};
  std::size_t live_bytes = 0;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered for reading.
class Collector {
 public:
  // Once, with the lock held. Without address space for a heap, every allocation fails.
  void start(Client& client, const Options& options);
  // Just after start, and once at most.
  void observe(Observer& observer) {
    observer_ = &observer;
    crew_.observe(observer);
  }

  // The heap lock. No collection makes progress while another thread holds it. It nests, since
  // programs of one thread call libgc from its hooks; a nested call never collects.
  void lock() {
    if ((*lock_depth)++ != 0) [[unlikely]] {
      return;
    }
    if (!mutex_.try_lock_as_favoured(own_lock_flag())) [[unlikely]] {
      lock_unfavoured();
    }
  }
  void unlock() {
    if (--*lock_depth == 0) [[likely]] {
      mutex_.unlock();
    }
  }
  static bool is_locked_here() { return *lock_depth != 0; }

  // ---- These take the lock when they need it. Sizes are padded already.

  // Runs `body` with the modules pinned and the lock held.
  void with_both_locks(FunctionRef<void(const PinnedModules&)> body);

  // Attaches the calling thread. Null without memory.
  ThreadCache* cache_for_current() {
    ThreadCache* cache = ThreadCache::current();
    return cache != nullptr ? cache : create_cache();
  }
  // Null when memory is exhausted, even after a collection.
  void* allocate(ThreadCache& cache, std::size_t bytes, KindId kind);
  // The caller is about to overwrite the first `overwritten` bytes, so they may be left stale.
  void* allocate_large(std::size_t bytes, KindId kind, std::size_t overwritten = 0);
  // Stores a list of small objects, linked through their first words. False without memory.
  bool allocate_list(ThreadCache& cache, std::size_t bytes, KindId kind, void** list);
  void free(ThreadCache& cache, const Object& object);
  // The steps of those, for small objects. After a refill the cursor has a slot, and the thread is
  // in a critical region; false means no memory. A slot is freed to its cursor or to its reserve.
  bool refill(ThreadCache& cache, KindId kind, std::size_t size_class);
  void free_to(ThreadCache& cache, Cursor& cursor, const Object& object);
  // False if the large object cannot grow where it is.
  bool extend(const Object& object, std::size_t bytes);

  // A complete collection in one stop. False if it was refused or given up.
  bool collect(AbortTest abort_test = nullptr);
  // Does a slice of any marking that is under way or due. True if more remains.
  bool collect_a_little();
  void begin_concurrent_collection();
  // Not to collect before the heap has grown by this much. It touches no memory.
  bool promise(std::size_t bytes);
  void return_free_memory();
  // Helpers may stay between collections from now on. Returns how many will mark.
  unsigned allow_lasting_helpers();
  // Ends every helper thread, for calls that need a process of one thread.
  void retire_helpers();

  // ---- These need the lock, except as each part says.

  Heap& heap() { return heap_; }
  ThreadCaches& caches() { return caches_; }
  StaticRoots& roots() { return roots_; }
  Finalizers& finalizers() { return finalizers_; }
  WeakLinks& short_links() { return short_links_; }  // Cleared before finalizers revive anything.
  WeakLinks& long_links() { return long_links_; }
  const Displacements& displacements() const { return displacements_; }
  const Statistics& statistics() const { return statistics_; }
  // Null outside the marking of a stop.
  Tracer* tracer() const { return tracer_; }
  // While `body` runs, what hooks push goes to the witness, and marks nothing. False without
  // memory.
  bool divert_marking(Witness witness, FunctionRef<void()> body);
  // The roots in modules, and those that were added. A client may turn modules down.
  void for_each_static_root(const PinnedModules& modules, Client* asked,
                            StaticRoots::Visitor visit) const;
  // The object that a stack pointer is in, or an empty range.
  AddressRange block_around(Address address) const;

  void refresh_settings();
  std::optional<ReadyFinalizer> take_ready_finalizer();
  void allow_displacement(std::size_t offset);
  // Marks or unmarks one object by hand. The next collection is then a full one.
  void set_mark(const Object& object, bool marked);
  // The record of a finalizer or a link brings the next collection closer, as an object does.
  void count_watch() { overhead_bytes_ += kWatchOverheadBytes; }
  const char* why_no_tracking() { return tracker_.probe(); }

  // These need no lock.
  std::size_t heap_bytes() const;
  std::size_t bytes_ever_allocated() const;
  std::size_t bytes_ever_freed() const;

 private:
  static constexpr std::size_t kWatchOverheadBytes = 40;

  enum class Step : std::uint8_t {
    kNone,
    kPlanned,     // The collection that the policy planned, or the next phase of one under way.
    kWholeHeap,   // As planned, but not a minor one.
    kConcurrent,  // Begin marking the whole heap beside the program.
    kComplete,    // The whole heap, in one stop, whatever is under way.
  };

  // A collection from its first stop to its last.
  struct Cycle {
    bool active = false;
    Scope scope = Scope::kAll;
    unsigned stops = 0;
    unsigned rounds = 0;  // Of catching up on written pages, since the last stop.
    bool assisted = false;
    std::chrono::nanoseconds stopped_time{};
    std::size_t allocated_at_start = 0;
    std::size_t scanned_at_start = 0;
    std::size_t expected_work = 0;
  };

  struct Stop;

  static BiasedMutex::Flag* own_lock_flag() {
    ThreadCache* cache = ThreadCache::current();
    return cache != nullptr ? &cache->lock_flag() : nullptr;
  }

  // collector.cpp
  void lock_unfavoured();
  void notice_new_process();
  ThreadCache* create_cache();
  unsigned helper_count();
  Limits limits();
  void replan();

  // allocation.cpp
  std::size_t allocated_since_collection() const;
  std::size_t back_off_bytes() const;
  static bool is_nested() { return *lock_depth > 1; }
  bool may_collect() const { return !settings_.disabled && !is_nested(); }
  bool may_collect_unasked() const { return may_collect() && settings_.automatic; }
  bool needs_tracking() const { return cycle_.active || plan_.scope == Scope::kYoung; }
  Step step_due(std::size_t bytes);
  void pace_marking(std::size_t bytes);
  bool make_room(std::size_t bytes, FunctionRef<bool(std::size_t resident_limit)> claim);
  void report_heap_size();

  // cycle.cpp
  bool unlock_and_run(Step step, AbortTest abort_test = nullptr);
  bool run(Step step, Stop& stop);
  void begin_cycle(Step step, Stop& stop);
  bool catch_up_beside_program(const Stop& stop);
  bool run_stop(Stop& stop);
  void mark_roots(const Stop& stop, const StoppedWorld& world, Tracer& tracer);
  bool trace(Stop& stop, Tracer& tracer);
  void settle_weak_references(Stop& stop, Tracer& tracer);
  void reclaim(Stop& stop);
  void announce(const Stop& stop);
  void abandon_cycle();
  void enter(Phase phase, const StoppedWorld* world = nullptr) {
    if (observer_ != nullptr) observer_->on_phase(phase, world);
  }
  void count_pause(std::chrono::nanoseconds pause);

  // memory_return.cpp
  bool has_memory_to_return(bool program_asked);
  void schedule_memory_return();
  void return_surplus_memory();

  static SP_DECLARE_THREAD_LOCAL ThreadLocal<unsigned> lock_depth;
  BiasedMutex mutex_;
  Client* client_ = nullptr;
  Observer* observer_ = nullptr;
  Options options_;
  Settings settings_;
  std::uint32_t process_ = 0;

  Heap heap_;
  ThreadCaches caches_;
  Displacements displacements_;
  StaticRoots roots_;
  Finalizers finalizers_;
  WeakLinks short_links_;
  WeakLinks long_links_;
  MarkCrew crew_{heap_, displacements_};
  WriteTracker tracker_{heap_, crew_};
  Verifier verifier_{heap_, displacements_};
  Tracer* tracer_ = nullptr;

  Policy policy_;
  Plan plan_;
  Cycle cycle_;
  std::uint64_t steps_run_ = 0;
  std::chrono::nanoseconds last_collection_{};
  bool marks_are_stale_ = false;  // No stop may build on them, so the next begins afresh.
  bool lasting_helpers_ = false;
  bool forbids_helpers_ = false;
  std::size_t promised_bytes_ = 0;
  std::size_t overhead_bytes_ = 0;
  std::size_t allocation_baseline_ = 0;
  std::size_t reported_heap_bytes_ = 0;
  std::size_t ceiling_bytes_ = SIZE_MAX;
  std::size_t capacity_at_ceiling_check_ = 0;
  std::chrono::nanoseconds last_ceiling_check_{};
  std::size_t refused_stops_ = 0;
  std::array<char, 256> stop_failure_{};  // A warning hook may keep the pointer.
  Statistics statistics_;

  Duty memory_return_{[] { instance().return_surplus_memory(); }};
  std::atomic<bool> monitor_wants_lock_ = false;
  std::size_t recent_capacity_ = 0;  // The most planned since the monitor last looked.
  std::size_t claimed_when_scheduled_ = 0;

  static Collector& instance();
};

// The one collector of the process.
extern constinit Collector collector;

inline Collector& Collector::instance() { return collector; }

class [[nodiscard]] HeapLock {
 public:
  HeapLock() { collector.lock(); }
  ~HeapLock() { collector.unlock(); }
  HeapLock(const HeapLock&) = delete;
  HeapLock& operator=(const HeapLock&) = delete;
};

}  // namespace stillpoint::gc
