// libgc's entry points for checking pointers.
#include "libgc/output.hpp"
#include "libgc/runtime.hpp"

using namespace stillpoint;
using namespace stillpoint::gc;
using namespace stillpoint::libgc;

namespace {

[[noreturn]] void fail_check(auto... parts) {
  char message[160];
  TextWriter writer(message);
  (writer << ... << parts);
  abort_with(message);
}

std::optional<Object> slot_around(const void* address) {
  return collector.heap().space().find_slot(address_of(address));
}

SP_NOINLINE void* check_pair_outside_heap(void* first, void* second) {
  if (GC_is_heap_ptr(first) != 0 || GC_is_heap_ptr(second) != 0)
    GC_same_obj_print_proc(first, second);
  return first;
}

// A mark procedure may look anywhere.
bool is_scanned(const Object& object, Address address) {
  bool scanned = false;
  const KindTable& kinds = collector.heap().kinds();
  if (kinds[object.kind].layout == Layout::kAnyWord) return true;
  kinds.visit_pointers(object.range(), object.kind,
                       {[&](AddressRange words) { scanned |= words.contains(address); },
                        [&](std::size_t, Address) { scanned = true; }});
  return scanned;
}

}  // namespace

void (*GC_same_obj_print_proc)(void*, void*) = [](void* first, void* second) {
  fail_check("GC_same_obj: ", first, " and ", second, " are not in the same object");
};
void (*GC_is_visible_print_proc)(void*) = [](void* slot) {
  fail_check("GC_is_visible: the collector would not see a pointer stored at ", slot);
};
void (*GC_is_valid_displacement_print_proc)(void*) = [](void* pointer) {
  fail_check("GC_is_valid_displacement: ", pointer, " would not keep its object alive");
};

void* GC_same_obj(void* first, void* second) {
  const Space& space = collector.heap().space();
  const BlockDescriptor block = space.descriptor_at(address_of(first));
  if (block.in_use()) [[likely]] {
    const Object object = space.slot_in(block, address_of(first));
    if (address_of(second) - object.start < object.bytes) [[likely]] {
      return first;
    }
  }
  return check_pair_outside_heap(first, second);
}

// Any address outside the heap may be in some thread's stack, so only heap addresses can fail.
void* GC_is_visible(void* slot) {
  const std::optional<Object> object = slot_around(slot);
  if (address_of(slot) % alignof(void*) != 0 ||
      (object && !is_scanned(*object, address_of(slot)))) {
    GC_is_visible_print_proc(slot);
  }
  return slot;
}

void* GC_is_valid_displacement(void* pointer) {
  const std::optional<Object> object = slot_around(pointer);
  if (object && !collector.displacements().allows(address_of(pointer) - object->start)) {
    GC_is_valid_displacement_print_proc(pointer);
  }
  return pointer;
}

void* GC_pre_incr(void** pointer, std::ptrdiff_t bytes) {
  void* moved = pointer_to(address_of(*pointer) + bytes);
  return *pointer = GC_is_valid_displacement(GC_same_obj(moved, *pointer));
}

void* GC_post_incr(void** pointer, std::ptrdiff_t bytes) {
  void* before = *pointer;
  GC_pre_incr(pointer, bytes);
  return before;
}
