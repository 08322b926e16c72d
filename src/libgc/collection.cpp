// libgc's entry points for starting, holding back and pacing collections.
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::libgc;

namespace {

bool collect_now(GC_stop_func should_stop, bool unmaps) {
  ensure_initialized();
  offer_finalizers();
  if (!collector.collect(should_stop != never_stop ? should_stop : nullptr)) return false;
  if (unmaps && client.returns_memory) collector.return_free_memory();
  offer_finalizers();
  return true;
}

}  // namespace

void GC_gcollect() { collect_now(client.stop, client.unmaps_on_collect); }
void GC_gcollect_and_unmap() { collect_now(never_stop, true); }
int GC_try_to_collect(GC_stop_func should_stop) { return collect_now(should_stop, false); }

// Under the lock, so that no collection is under way once GC_disable returns.
void GC_disable() {
  const HeapLock lock;
  add_relaxed(GC_dont_gc, 1);
}
void GC_enable() {
  const HeapLock lock;
  if (GC_dont_gc > 0) add_relaxed(GC_dont_gc, -1);
}
int GC_is_disabled() { return load_relaxed(GC_dont_gc) != 0; }

int GC_expand_hp(std::size_t bytes) {
  ensure_initialized();
  return collector.promise(std::max<std::size_t>(bytes, 1));
}

// Generations and concurrent marking are on whenever they pay, so this has only to say whether
// they can be.
void GC_enable_incremental() {
  ensure_initialized();
  if (!client.incremental_forbidden) client.incremental = true;
  const HeapLock lock;
  if (collector.why_no_tracking() != nullptr) client.incremental = false;
}
int GC_is_incremental_mode() { return client.incremental; }
int GC_incremental_protection_needs() { return GC_PROTECTS_NONE; }

void GC_start_incremental_collection() {
  ensure_initialized();
  if (client.incremental) collector.begin_concurrent_collection();
  offer_finalizers();
}

int GC_collect_a_little() {
  ensure_initialized();
  const bool more = collector.collect_a_little();
  offer_finalizers();
  return more;
}

// The system sees every write, so the program need not report any.
void GC_change_stubborn(const void*) {}
void GC_end_stubborn_change(const void*) {}
void GC_ptr_store_and_dirty(void* slot, const void* value) {
  *static_cast<const void**>(slot) = value;
}
