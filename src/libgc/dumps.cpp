// libgc's entry points for looking at the collector's state.
#include <gc/gc_inline.h>

#include <algorithm>

#include "libgc/extras.hpp"
#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

const Space& space() { return collector.heap().space(); }

void for_each_span(auto visit) { collector.heap().spans().for_each_set(visit); }

void print_range(const char* label, AddressRange range) {
  dump_stream.print("  ", label, ' ', Hex{range.begin}, " to ", Hex{range.end});
}

void print_links(const char* title, const WeakLinks& links) {
  dump_stream.print(title, ": ", links.targets().size());
  links.targets().for_each(Scope::kAll, [](Address link, Address target) {
    dump_stream.print("  link ", Hex{link}, " to ", Hex{target});
  });
}

void print_kinds() {
  for (std::size_t kind = 0; kind < collector.heap().kinds().size(); ++kind) {
    dump_stream.print("  kind ", kind, ": ", collector.heap().occupied_bytes(kind), " bytes");
  }
}

}  // namespace

void libgc::dump_if_asked() {
  if (client.dumps_address_map) os::write_address_map(error_stream.descriptor());
  if (client.dumps_regularly) GC_dump_named(nullptr);
}

void GC_dump() {
  const StartedLock lock;
  GC_dump_named(nullptr);
}

void GC_dump_named(const char* title) {
  dump_stream.print("GC dump, after collection ", GC_get_gc_no(), title != nullptr ? ": " : "",
                    title != nullptr ? title : "");
  dump_stream.print("Static roots", GC_get_no_dls() == 0 ? ", besides the modules' data:" : ":");
  collector.roots().added().for_each([](AddressRange range) { print_range("added", range); });
  collector.roots().excluded().for_each([](AddressRange range) { print_range("excluded", range); });
  dump_stream.print("Heap: ", GC_get_heap_size(), " bytes, ", GC_get_free_bytes(), " free, ",
                    GC_get_unmapped_bytes(), " unmapped");
  print_kinds();
  GC_dump_regions();
}

void GC_dump_regions() {
  for (const AddressRange piece : space().pieces()) print_range("mapped", piece);
  for_each_span([](std::size_t head) {
    const Span& span = space().span(head);
    std::size_t marked = 0;
    space().for_each_marked(head, [&](const Object&) { ++marked; });
    dump_stream.print("  span ", Hex{space().start_of(head)}, ": kind ", span.kind, ", ",
                      span.slots, " slots of ", span.object_bytes, " bytes, ", span.used_slots,
                      " claimed, ", marked, " marked");
  });
}

void GC_dump_finalization() {
  print_links("Disappearing links", collector.short_links());
  print_links("Long links", collector.long_links());
  const Finalizers& finalizers = collector.finalizers();
  dump_stream.print("Finalizers: ", finalizers.registered().size(), ", and ",
                    finalizers.ready_count(), " ready to run");
  finalizers.registered().for_each(Scope::kAll, [](Address object, const Finalizer&) {
    dump_stream.print("  object ", Hex{object});
  });
}

// The slots that other threads have claimed cannot be read while those threads run.
void GC_print_free_list(int kind, std::size_t granules) {
  if (granules == 0 || granules > kMaxSmallBytes / GC_GRANULE_BYTES) return;
  const std::size_t size_class = class_for(align_up(granules * GC_GRANULE_BYTES, kGranuleBytes));
  const std::size_t bytes = kSizeClasses[size_class].bytes;
  const auto print = [](Address slot) { dump_stream.print("free slot ", Hex{slot}); };
  if (ThreadCache* cache = ThreadCache::current()) {
    const Cursor& cursor = cache->cursor(checked_kind(kind), size_class);
    for (Address slot = cursor.list; slot != 0; slot = *pointer_to<Address>(slot)) print(slot);
    for (Address slot = cursor.next; slot != cursor.end; slot += bytes) print(slot);
  }
  for_each_span([&](std::size_t head) {
    const Span& span = space().span(head);
    if (span.kind != kind || span.object_bytes != bytes) return;
    const auto vacant = [&](std::size_t index) {
      return ~space().allocated(head)[index] & low_bits(span.slots - index * kWordBits);
    };
    space().for_each_slot(head, vacant, [&](const Object& slot) { print(slot.start); });
  });
}

void GC_enumerate_reachable_objects_inner(GC_reachable_object_proc visit, void* data) {
  for_each_span([&](std::size_t head) {
    space().for_each_marked(
        head, [&](const Object& object) { visit(pointer_to(object.start), object.bytes, data); });
  });
}

int GC_is_tmp_root(void* address) {
  bool found = false;
  with_pinned_modules([&](const PinnedModules& modules) {
    modules.for_each_data_segment(
        [&](const DataSegment& segment) { found |= segment.range.contains(address_of(address)); });
  });
  return found && GC_get_no_dls() == 0;
}

void GC_set_log_fd(int descriptor) { log_stream.redirect(descriptor); }
