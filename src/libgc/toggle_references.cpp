// References that are strong or weak as the client decides before each stop.
#include <algorithm>

#include "base/mapped_vector.hpp"
#include "libgc/extras.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

struct ToggleReference {
  Address object;
  GC_ToggleRefStatus status;
};

constinit std::atomic<GC_toggleref_func> decide = nullptr;
constinit MappedVector<ToggleReference> references;  // Guarded by the heap lock.

void forget_if(auto condition) {
  references.set_size(std::remove_if(references.begin(), references.end(), condition) -
                      references.begin());
}

}  // namespace

void libgc::ask_about_toggle_references() {
  const GC_toggleref_func hook = decide;
  if (hook == nullptr) return;
  for (ToggleReference& reference : references)
    reference.status = hook(pointer_to(reference.object));
  forget_if(
      [](const ToggleReference& reference) { return reference.status == GC_TOGGLE_REF_DROP; });
}

void libgc::mark_toggle_references(Tracer& tracer) {
  for (const ToggleReference& reference : references) {
    if (reference.status == GC_TOGGLE_REF_STRONG) tracer.mark(reference.object, Offsets::kAny);
  }
}

void libgc::forget_dead_toggle_references(const Space& space) {
  forget_if([&](const ToggleReference& reference) { return space.is_unreached(reference.object); });
}

void GC_set_toggleref_func(GC_toggleref_func hook) { decide = hook; }
GC_toggleref_func GC_get_toggleref_func() { return decide; }

int GC_toggleref_add(void* object, int is_strong) {
  const HeapLock lock;
  if (decide == nullptr) return GC_SUCCESS;
  const GC_ToggleRefStatus status = is_strong != 0 ? GC_TOGGLE_REF_STRONG : GC_TOGGLE_REF_WEAK;
  return references.push_back({address_of(object), status}) ? GC_SUCCESS : GC_NO_MEMORY;
}
