#include "collect/disclaimer.hpp"

#include <cstring>

namespace stillpoint::gc {

void Disclaimer::for_each_dead(const Heap& heap, Scope scope, std::bitset<kMaxKinds> kinds,
                               auto visit) const {
  const Space& space = heap.space();
  heap.spans_in(scope).for_each_set([&](std::size_t head) {
    if (!kinds[space.span(head).kind]) return;
    const auto dead = [&](std::size_t index) {
      const std::size_t word = head * Space::kWordsPerSpan + index;
      return space.unreached()[word] &
             ~(word * kWordBits < unused_.size() ? unused_.word(word) : 0);
    };
    space.for_each_slot(head, dead, visit);
  });
}

void Disclaimer::mark_referents(const Heap& heap, Tracer& tracer, Scope scope) const {
  if (ordered_.none()) return;
  for_each_dead(heap, scope, ordered_, [&](const Object& object) {
    if (!is_dismissed(object)) tracer.queue_contents(object);
  });
  tracer.finish();
}

void Disclaimer::select(Heap& heap, ThreadCaches& caches, Tracer& tracer, Scope scope) {
  if (watched_.none()) return;
  const std::size_t slots = heap.space().block_count() * kMaxSlotsPerSpan;
  // Without memory for the records, the dead wait for a later collection.
  const bool can_record = unused_.grow_to(slots) && dismissed_.grow_to(slots);
  const auto for_each_unused = [&](auto change) {
    if (!can_record) return;
    caches.for_each_unused(heap.space(), [&](const Object& first, std::size_t count) {
      change(first.bit, first.bit + count);
    });
  };
  for_each_unused([&](std::size_t begin, std::size_t end) { unused_.set(begin, end); });

  // Each is marked alone, and traced only once all are chosen, so that none hides another.
  for_each_dead(heap, scope, watched_, [&](const Object& object) {
    if (is_dismissed(object)) {
      dismissed_.clear(object.bit);
      return;
    }
    if (can_record) static_cast<void>(selected_.push_back(object.start));
    if (ordered_[object.kind]) {
      heap.space().set_reached(object);  // What it points to is marked already.
    } else {
      tracer.mark(object.start, Offsets::kAny);
    }
  });
  tracer.finish();
  for_each_unused([&](std::size_t begin, std::size_t end) { unused_.clear(begin, end); });
}

void Disclaimer::show(const Heap& heap, FunctionRef<bool(const Object&)> keep) {
  const auto for_each_selected = [&](auto visit) {
    for (const Address address : selected_) {
      const BlockDescriptor block = heap.space().descriptor_at(address);
      if (block.in_use()) visit(heap.space().slot_in(block, address));
    }
  };
  const auto is_dynamic = [&](const Object& object) {
    return heap.kinds()[object.kind].layout == Layout::kDynamic;
  };
  bool any_dynamic = false;
  for_each_selected([&](const Object& object) {
    any_dynamic |= is_dynamic(object);
    // It stays old: the links in it and to it are, and a minor collection would not see them.
    if (!keep(object)) dismissed_.set(object.bit);
  });
  // So its mark procedure runs again, and must find nothing that the program has just released.
  if (any_dynamic) {
    for_each_selected([&](const Object& object) {
      if (!is_dynamic(object) || !is_dismissed(object)) return;
      std::memset(pointer_to(object.start), 0, object.bytes);
    });
  }
  const std::size_t count = selected_.size();
  selected_.clear();
  selected_.shrink_to(count);
}

}  // namespace stillpoint::gc
