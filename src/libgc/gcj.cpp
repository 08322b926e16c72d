// libgc's entry points for objects whose first word points to their type.
#include <gc/gc_gcj.h>

#include "libgc/runtime.hpp"

using namespace stillpoint::libgc;

int GC_gcj_kind = 0;
int GC_gcj_debug_kind = 0;

namespace {

constexpr GC_word kWord1OfType = GC_word{GC_DS_PER_OBJECT} - GC_INDIR_PER_OBJ_BIAS - sizeof(void*);
constexpr unsigned kLongLayoutIndex = GC_RESERVED_MARK_PROCS - 1;  // Taken by typed objects.

int new_kind(GC_word descriptor) {
  const bool conservative = client.ignores_gcj_types;
  return static_cast<int>(GC_new_kind_inner(
      GC_new_free_list_inner(), conservative ? GC_DS_LENGTH : descriptor, conservative, 1));
}

int ready(int kind) {
  if (kind == 0) abort_with("gcj allocation needs a call to GC_init_gcj_malloc first");
  return kind;
}

void* with_type(void* object, void* type) {
  if (object != nullptr) *static_cast<void**>(object) = type;
  return object;
}

}  // namespace

void GC_init_gcj_malloc(int procedure_index, void* procedure) {
  const auto index = static_cast<unsigned>(procedure_index);
  if (index >= GC_MAX_MARK_PROCS || index == kLongLayoutIndex) {
    abort_with("GC_init_gcj_malloc: the procedure's index must be below 64, and not 7");
  }
  const StartedLock lock;
  if (GC_gcj_kind != 0) return;
  client.mark_procedures[index] = reinterpret_cast<GC_mark_proc>(procedure);
  GC_gcj_kind = new_kind(kWord1OfType);
  // Without a procedure, checked objects are scanned whole.
  GC_gcj_debug_kind = procedure != nullptr ? new_kind(GC_MAKE_PROC(index, GC_word{1}))
                                           : int{stillpoint::gc::kNormalKind};
}

void* GC_gcj_malloc(std::size_t bytes, void* type) {
  return with_type(GC_generic_malloc(bytes, ready(GC_gcj_kind)), type);
}
void* GC_gcj_malloc_ignore_off_page(std::size_t bytes, void* type) {
  return GC_gcj_malloc(bytes, type);
}

void* GC_debug_gcj_malloc(std::size_t bytes, void* type, const char* file, int line) {
  bytes = std::max(bytes, sizeof type);
  return with_type(GC_debug_generic_or_special_malloc(bytes, ready(GC_gcj_debug_kind), file, line),
                   type);
}
