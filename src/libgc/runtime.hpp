// What the GC_* entry points share: starting the collector, allocating, and the client's hooks.
#pragma once

#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <stillpoint/address.hpp>

#include <array>
#include <atomic>
#include <cstddef>

#include "collect/collector.hpp"

extern "C" {
// No header declares it, but ECL replaces it.
GC_API GC_push_other_roots_proc GC_push_other_roots;
}

namespace stillpoint::libgc {

using gc::collector;
using gc::HeapLock;

// What the client has set that libgc does not export as a variable. Setters take no lock, so that
// they work inside any hook.
struct ClientState {
  std::atomic<GC_warn_proc> warn;
  std::atomic<GC_abort_func> abort;
  std::atomic<GC_stop_func> stop;
  std::atomic<GC_start_callback_proc> on_start = nullptr;
  std::atomic<GC_on_collection_event_proc> on_event = nullptr;
  std::atomic<GC_on_thread_event_proc> on_thread_event = nullptr;
  std::atomic<GC_await_finalize_proc> on_finalizable = nullptr;
  std::atomic<GC_has_static_roots_func> has_static_roots = nullptr;
  std::atomic<GC_sp_corrector_proc> correct_stack_pointer = nullptr;
  std::array<GC_mark_proc, gc::KindTable::kMaxProcedures> mark_procedures{};

  std::atomic<std::size_t> max_heap_bytes = 0;
  std::atomic<std::size_t> min_bytes_allocated = 1;
  std::atomic<unsigned> markers = 0;
  std::atomic<unsigned long> time_limit_nanoseconds = 0;
  std::atomic<bool> automatic_collection = true;
  std::atomic<bool> incremental = false;
  std::atomic<bool> incremental_forbidden = false;
  std::atomic<bool> executable_pages = false;
  std::atomic<bool> unmaps_on_collect = false;
  std::atomic<bool> returns_memory = true;
  std::atomic<bool> prints_statistics = false;
  std::atomic<bool> dumps_regularly = false;
  std::atomic<bool> dumps_address_map = false;
  std::atomic<bool> aborts_on_leak = false;
  std::atomic<bool> loops_on_abort = false;
  std::atomic<bool> ignores_gcj_types = false;

  // Knobs of libgc's own algorithms, which are only read back.
  std::atomic<int> rate = 10;
  std::atomic<int> max_prior_attempts = 1;
  std::atomic<bool> manual_dirty_bits = false;
  std::atomic<GC_word> bytes_per_finalizer = 10000;
};
extern constinit ClientState client;

// The default stop function.
int never_stop();

bool is_initialized();
// Also attaches the caller.
void ensure_initialized();
// Has the process collect as it exits, if it is finding leaks then.
void find_leaks_at_exit();
// Whether a program with no threads of its own may count on having none, as for fork and unshare.
bool may_count_on_one_thread();
// Permits marker threads that outlast a collection.
void client_uses_threads();
// Where the system allows it, makes every thread of the process a registered one.
void use_thread_discovery();
// By the name that the client has for it: a pthread_t, or on Windows any handle.
ThreadRef find_client_thread(void* name);
// Joins the markers and the monitor.
void retire_helpers();

// Takes the heap lock of a collector that has started.
class [[nodiscard]] StartedLock {
 public:
  StartedLock() {
    if (!is_initialized()) ensure_initialized();
    collector.lock();
  }
  ~StartedLock() { collector.unlock(); }
  StartedLock(const StartedLock&) = delete;
  StartedLock& operator=(const StartedLock&) = delete;
};

// Reads the GC_* and STILLPOINT_* variables into the client's settings and the result.
struct Environment {
  gc::Options options;
  std::size_t initial_heap_bytes = 0;
};
Environment read_environment();

// Calls the client's abort hook, then aborts.
[[noreturn]] void abort_with(const char* message);

// Aborts unless the kind exists.
inline gc::KindId checked_kind(int kind) {
  if (kind < 0 || static_cast<std::size_t>(kind) >= collector.heap().kinds().size()) {
    abort_with("a call names a kind that GC_new_kind never returned");
  }
  return static_cast<gc::KindId>(kind);
}

// Adds a header to a request, so that an absurd one stays absurd.
inline std::size_t saturating_add(std::size_t bytes, std::size_t more) {
  return bytes > SIZE_MAX - more ? SIZE_MAX : bytes + more;
}

// As GC_generic_malloc, with the extra byte for a pointer past the end. Null if memory is
// exhausted; allocate() then gives what the client's hook says.
void* try_allocate(std::size_t bytes, gc::KindId kind);
void* allocate(std::size_t bytes, gc::KindId kind);
// Warns, and calls the client's hook. No lock may be held: the hook may allocate, or never return.
void* out_of_memory(std::size_t bytes);

// Runs the waiting finalizers, or tells the client of them if it runs them itself.
void offer_finalizers();
// Called in the stop that ends each collection.
void record_collection(const gc::Summary& summary);

// `format` is a printf format for one word.
void warn(const char* format, GC_word argument);

}  // namespace stillpoint::libgc
