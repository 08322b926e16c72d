// libgc's entry points that hear of dead objects by kind: disclaim procedures, finalized
// allocation and leak finding.
#include <gc/gc_disclaim.h>

#include <algorithm>
#include <array>

#include "collect/disclaimer.hpp"
#include "libgc/checked_object.hpp"
#include "libgc/extras.hpp"
#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

// Guarded by the heap lock.
constinit Disclaimer disclaimer;
constinit std::array<GC_disclaim_proc, kMaxKinds> procedures{};
constinit std::array<GC_describe_type_fn, kMaxKinds> describers{};

constinit std::atomic<int> finalized_kind = 0;
// On the closure's address in word 0 of a finalized object. A free slot's link never has it.
constexpr Address kClosureTag = 1;

int run_closure(void* base) {
  Address& first = *static_cast<Address*>(base);
  if ((first & kClosureTag) == 0) return 0;
  const auto* closure =
      pointer_to<const GC_finalizer_closure>(std::exchange(first, 0) - kClosureTag);
  closure->proc(&first + 1, closure->cd);
  return 0;
}

void register_procedure(KindId kind, GC_disclaim_proc procedure, bool ordered) {
  if (GC_get_find_leak() != 0) return;
  procedures[kind] = procedure;
  disclaimer.watch(kind, ordered);
}

// False for a slot that the program did free.
bool report_leak(const Object& object) {
  const CheckedObject checked(object);
  // Freed slots of a dynamic kind are cleared and then left for a collection to find.
  const std::span rest(pointer_to<const Address>(object.start) + 1,
                       pointer_to<const Address>(object.range().end));
  const bool is_dynamic = collector.heap().kinds()[object.kind].layout == Layout::kDynamic;
  if (checked.is_freed() || (is_dynamic && std::ranges::all_of(rest, std::logical_not{}))) {
    return false;
  }
  char type[GC_TYPE_DESCR_LEN + 1] = "object";
  if (describers[object.kind] != nullptr) {
    describers[object.kind](pointer_to(checked.is_checked() ? checked.body() : object.start), type);
  }
  error_stream.print("GC: leaked ", +type, ' ', checked.description().data());
  return true;
}

}  // namespace

void libgc::mark_referents_of_disclaimed(Tracer& tracer, Scope scope) {
  disclaimer.mark_referents(collector.heap(), tracer, scope);
}

void libgc::select_disclaimed_objects(Tracer& tracer, Scope scope) {
  if (GC_get_find_leak() != 0) {
    for (KindId kind = 0; kind < kMaxKinds; ++kind) disclaimer.watch(kind, false);
  }
  disclaimer.select(collector.heap(), collector.caches(), tracer, scope);
}

void libgc::show_disclaimed_objects() {
  const bool finds_leaks = GC_get_find_leak() != 0;
  bool leaked = false;
  disclaimer.show(collector.heap(), [&](const Object& object) {
    if (finds_leaks) leaked |= report_leak(object);
    const GC_disclaim_proc procedure = finds_leaks ? nullptr : procedures[object.kind];
    return procedure != nullptr && procedure(pointer_to(object.start)) != 0;
  });
  if ((take_damage_seen() || leaked) && client.aborts_on_leak) {
    abort_with("GC_ABORT_ON_LEAK is set, and objects were leaked or smashed");
  }
}

void GC_register_disclaim_proc(int kind, GC_disclaim_proc procedure, int keep_referents) {
  const StartedLock lock;
  register_procedure(checked_kind(kind), procedure, keep_referents != 0);
}

void GC_register_describe_type_fn(int kind, GC_describe_type_fn describe) {
  describers[checked_kind(kind)] = describe;
}

void GC_init_finalized_malloc() {
  const StartedLock lock;
  if (finalized_kind != 0) return;
  collector.allow_displacement(kClosureTag);
  collector.allow_displacement(sizeof(Address));
  const auto kind =
      static_cast<KindId>(GC_new_kind_inner(GC_new_free_list_inner(), GC_DS_LENGTH, 1, 1));
  register_procedure(kind, run_closure, true);
  finalized_kind = kind;
}

void* GC_finalized_malloc(std::size_t bytes, const GC_finalizer_closure* closure) {
  if (finalized_kind == 0) GC_init_finalized_malloc();
  auto* base = static_cast<Address*>(
      GC_generic_malloc(saturating_add(bytes, sizeof(Address)), finalized_kind));
  if (base == nullptr) return nullptr;
  *base = address_of(closure) + kClosureTag;
  return base + 1;
}
