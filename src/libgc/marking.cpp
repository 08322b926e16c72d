// libgc's entry points for roots, kinds and mark procedures.
#include <algorithm>

#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

constinit unsigned next_procedure = GC_RESERVED_MARK_PROCS;  // Guarded by the heap lock.

AddressRange range_between(const void* begin, const void* end) {
  return {address_of(begin), address_of(end)};
}

// Outside a hook that the marking called there is nothing to push onto.
void push(const void* begin, const void* end, Offsets offsets) {
  if (Tracer* tracer = collector.tracer()) tracer->scan(range_between(begin, end), offsets);
}

std::optional<Object> object_at(const void* address) {
  return collector.heap().space().find_object(address_of(address));
}

}  // namespace

void GC_add_roots(void* begin, void* end) {
  const StartedLock lock;
  if (!collector.roots().add(range_between(begin, end))) abort_with("no memory to record a root");
}

void GC_remove_roots(void* begin, void* end) {
  const HeapLock lock;
  collector.roots().remove_within(range_between(begin, end));
}

void GC_clear_roots() {
  const StartedLock lock;
  collector.roots().clear();
}

// If there is no memory to record it, the range is merely scanned.
void GC_exclude_static_roots(void* begin, void* end) {
  const HeapLock lock;
  static_cast<void>(collector.roots().exclude(range_between(begin, end)));
}

void GC_clear_exclusion_table() {
  const HeapLock lock;
  collector.roots().clear_exclusions();
}

void GC_register_displacement(std::size_t offset) {
  if (offset >= Displacements::kLimit) abort_with("GC_register_displacement: 4095 is the most");
  const HeapLock lock;
  collector.allow_displacement(offset);
}

void GC_push_all(void* begin, void* end) { push(begin, end, Offsets::kRegistered); }
void GC_push_all_eager(void* begin, void* end) { push(begin, end, Offsets::kAny); }
// Only the heap's writes are tracked, so any other range may have changed.
void GC_push_conditional(void* begin, void* end, int) { GC_push_all(begin, end); }
// They are roots in every collection as it is.
void GC_push_finalizer_structures() {}

GC_ms_entry* GC_mark_and_push(void* candidate, GC_ms_entry* position, GC_ms_entry*, void**) {
  if (Tracer* tracer = collector.tracer())
    tracer->mark(address_of(candidate), Offsets::kRegistered);
  return position;
}

int GC_is_marked(const void* address) {
  const std::optional<Object> object = object_at(address);
  return object && !collector.heap().space().is_unreached(*object);
}

// In a hook, what the object points to is kept as well: a marked object must never dangle.
void GC_set_mark_bit(const void* address) {
  if (Tracer* tracer = collector.tracer()) {
    tracer->mark(address_of(address), Offsets::kAny);
  } else if (const std::optional<Object> object = object_at(address)) {
    collector.set_mark(*object, true);
  }
}

void GC_clear_mark_bit(const void* address) {
  if (const std::optional<Object> object = object_at(address)) collector.set_mark(*object, false);
}

// Clients only pass this on to GC_new_kind. Free slots are in bitmaps, so every list is empty.
void** GC_new_free_list_inner() {
  static constinit void* empty_lists[kMaxTinyBytes / 2 + 1] = {};
  return empty_lists;
}
void** GC_new_free_list() { return GC_new_free_list_inner(); }

unsigned GC_new_kind_inner(void**, GC_word descriptor, int add_size, int zeroed) {
  const auto kind = collector.heap().kinds().add(descriptor, add_size != 0, zeroed != 0);
  if (!kind) abort_with("GC_new_kind: a program can add 27 kinds at most");
  return *kind;
}

unsigned GC_new_kind(void** free_list, GC_word descriptor, int add_size, int zeroed) {
  const HeapLock lock;
  return GC_new_kind_inner(free_list, descriptor, add_size, zeroed);
}

unsigned GC_new_proc_inner(GC_mark_proc procedure) {
  if (next_procedure == GC_MAX_MARK_PROCS) {
    abort_with("GC_new_proc: a descriptor has room for 56 procedures at most");
  }
  client.mark_procedures[next_procedure] = procedure;
  return next_procedure++;
}

unsigned GC_new_proc(GC_mark_proc procedure) {
  const HeapLock lock;
  return GC_new_proc_inner(procedure);
}
