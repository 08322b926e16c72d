// libgc's exported variables, and its getters and setters.
//
// A client may write a variable directly, or own a copy of it by a copy relocation, so each is
// read through its symbol at every use.
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::libgc;

GC_word GC_gc_no = 0;
int GC_parallel = 0;
int GC_all_interior_pointers = 1;
int GC_finalize_on_demand = 0;
int GC_java_finalization = 1;
int GC_find_leak = 0;
int GC_dont_gc = 0;
int GC_dont_expand = 0;
int GC_dont_precollect = 0;
int GC_use_entire_heap = 0;
int GC_no_dls = 0;
int GC_full_freq = 19;
GC_word GC_non_gc_bytes = 0;
GC_word GC_free_space_divisor = 3;
GC_word GC_max_retries = 0;
unsigned long GC_time_limit = GC_TIME_UNLIMITED;
char* GC_stackbottom = nullptr;
void* GC_least_plausible_heap_addr = nullptr;
void* GC_greatest_plausible_heap_addr = nullptr;
GC_finalizer_notifier_proc GC_finalizer_notifier = nullptr;
GC_on_heap_resize_proc GC_on_heap_resize = nullptr;
GC_oom_func GC_oom_fn = [](std::size_t) -> void* { return nullptr; };
// Clients chain to this to have the stacks scanned, which here happens in any case.
GC_push_other_roots_proc GC_push_other_roots = [] {};

// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type.
#define SP_VARIABLE_ACCESSORS(Type, name)                             \
  void GC_set_##name(Type value) { store_relaxed(GC_##name, value); } \
  Type GC_get_##name() { return load_relaxed(GC_##name); }

#define SP_STATE_ACCESSORS(Type, name, field)              \
  void GC_set_##name(Type value) { client.field = value; } \
  Type GC_get_##name() { return client.field; }
// NOLINTEND(bugprone-macro-parentheses)

SP_VARIABLE_ACCESSORS(int, finalize_on_demand)
SP_VARIABLE_ACCESSORS(int, java_finalization)
SP_VARIABLE_ACCESSORS(int, dont_expand)
SP_VARIABLE_ACCESSORS(int, dont_precollect)
SP_VARIABLE_ACCESSORS(int, no_dls)
SP_VARIABLE_ACCESSORS(int, full_freq)
SP_VARIABLE_ACCESSORS(GC_word, free_space_divisor)
SP_VARIABLE_ACCESSORS(GC_word, max_retries)
SP_VARIABLE_ACCESSORS(unsigned long, time_limit)
SP_VARIABLE_ACCESSORS(GC_finalizer_notifier_proc, finalizer_notifier)
SP_VARIABLE_ACCESSORS(GC_on_heap_resize_proc, on_heap_resize)
SP_VARIABLE_ACCESSORS(GC_oom_func, oom_fn)
SP_VARIABLE_ACCESSORS(GC_push_other_roots_proc, push_other_roots)

SP_STATE_ACCESSORS(GC_warn_proc, warn_proc, warn)
SP_STATE_ACCESSORS(GC_abort_func, abort_func, abort)
SP_STATE_ACCESSORS(GC_stop_func, stop_func, stop)
SP_STATE_ACCESSORS(GC_start_callback_proc, start_callback, on_start)
SP_STATE_ACCESSORS(GC_on_collection_event_proc, on_collection_event, on_event)
SP_STATE_ACCESSORS(GC_on_thread_event_proc, on_thread_event, on_thread_event)
SP_STATE_ACCESSORS(GC_await_finalize_proc, await_finalize_proc, on_finalizable)
SP_STATE_ACCESSORS(std::size_t, min_bytes_allocd, min_bytes_allocated)
SP_STATE_ACCESSORS(int, force_unmap_on_gcollect, unmaps_on_collect)
SP_STATE_ACCESSORS(int, pages_executable, executable_pages)
SP_STATE_ACCESSORS(GC_sp_corrector_proc, sp_corrector, correct_stack_pointer)
SP_STATE_ACCESSORS(int, rate, rate)
SP_STATE_ACCESSORS(int, max_prior_attempts, max_prior_attempts)
SP_STATE_ACCESSORS(int, manual_vdb_allowed, manual_dirty_bits)
SP_STATE_ACCESSORS(GC_word, allocd_bytes_per_finalizer, bytes_per_finalizer)

int GC_get_find_leak() { return load_relaxed(GC_find_leak); }

void GC_set_find_leak(int on) {
  store_relaxed(GC_find_leak, on);
  if (on != 0) find_leaks_at_exit();
}

int GC_get_all_interior_pointers() { return load_relaxed(GC_all_interior_pointers); }

void GC_set_all_interior_pointers(int on) {
  store_relaxed(GC_all_interior_pointers, on != 0 ? 1 : 0);
  if (!is_initialized()) return;
  const HeapLock lock;
  collector.refresh_settings();  // Every thread's sizes change at once.
}

void GC_set_disable_automatic_collection(int on) { client.automatic_collection = on == 0; }
int GC_get_disable_automatic_collection() { return !client.automatic_collection; }

void GC_set_time_limit_tv(GC_timeval_s limit) {
  GC_set_time_limit(limit.tv_ms);
  client.time_limit_nanoseconds = limit.tv_nsec;
}
GC_timeval_s GC_get_time_limit_tv() { return {GC_get_time_limit(), client.time_limit_nanoseconds}; }

void GC_set_max_heap_size(GC_word bytes) { client.max_heap_bytes = bytes; }
void GC_set_markers_count(unsigned count) { client.markers = count; }
int GC_get_parallel() { return load_relaxed(GC_parallel); }

void GC_register_has_static_roots_callback(GC_has_static_roots_func filter) {
  client.has_static_roots = filter;
}
