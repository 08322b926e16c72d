#include "collect/verifier.hpp"

#include <cstring>

#include "base/check.hpp"

namespace stillpoint::gc {
namespace {

void need_memory(bool granted) { SP_CHECK(granted, "verifier: out of memory"); }

void for_each_word(AddressRange words, auto visit) {
  for (Address at = words.begin; at < words.end; at += sizeof(Address)) {
    visit(at, cpu::racy_word_at(at));
  }
}

}  // namespace

void Verifier::forget_roots() {
  for (MappedVector<Address>& roots : roots_) roots.clear();
}

AddressRange Verifier::record(AddressRange words, Offsets offsets) {
  MappedVector<Address>& roots = roots_[static_cast<std::size_t>(offsets)];
  const std::size_t first = roots.size();
  for_each_word(words.whole_words(), [&](Address, Address word) {
    if (heap_.space().possible_range().contains(word)) need_memory(roots.push_back(word));
  });
  return {address_of(roots.begin() + first), address_of(roots.end())};
}

bool Verifier::is_excused(Address word, Address location) const {
  if (exact_ || location == 0) return false;
  const Address* dangled = dangling_.find(location);
  const std::size_t block = heap_.space().block_at(word);
  return (dangled != nullptr && *dangled == word) ||
         (block < freed_blocks_.size() && freed_blocks_.test(block));
}

// `location` is 0 for a root.
void Verifier::reach(Address word, Offsets offsets, Address location) {
  const Space& space = heap_.space();
  const std::optional<Object> object = space.find_object(word);
  if (!object || reached_.test(object->bit)) return;
  if (offsets == Offsets::kRegistered && !displacements_.allows(word - object->start)) return;
  if (space.is_unreached(*object)) {
    SP_CHECK(is_excused(word, location), "verifier: the live object at ", Hex{object->start}, " (",
             object->bytes, " bytes, kind ", object->kind, ") is not marked; the word ", Hex{word},
             location == 0 ? " in a root" : " at ", Hex{location}, " points to it");
    return;
  }
  reached_.set(object->bit);
  need_memory(pending_.push_back(*object));
}

void Verifier::check(bool exact) {
  const Space& space = heap_.space();
  exact_ = exact;
  need_memory(reached_.grow_to(space.block_count() * kMaxSlotsPerSpan));
  reached_.clear_all();

  for (const Offsets offsets : {Offsets::kAny, Offsets::kRegistered}) {
    for (const Address word : roots_[static_cast<std::size_t>(offsets)]) reach(word, offsets, 0);
  }
  heap_.spans().for_each_set([&](std::size_t head) {
    if (heap_.kinds()[space.span(head).kind].collectable) return;
    space.for_each_marked(head,
                          [&](const Object& object) { reach(object.start, Offsets::kAny, 0); });
  });
  const auto scan = [&](AddressRange words) {
    for_each_word(words, [&](Address at, Address word) { reach(word, Offsets::kRegistered, at); });
  };
  while (!pending_.empty()) {
    const Object object = pending_.pop_back();
    // A coroutine's stack that this thread is running on has changed since the marker read it.
    if (object.range().contains(address_of(SP_FRAME_ADDRESS()))) {
      exact = false;
      continue;
    }
    // What a mark procedure pushed was recorded with the roots.
    heap_.kinds().visit_pointers(object.range(), object.kind, {scan, [](std::size_t, Address) {}});
  }

  if (!exact) return;
  heap_.spans().for_each_set([&](std::size_t head) {
    space.for_each_marked(head, [&](const Object& object) {
      SP_CHECK(reached_.test(object.bit), "verifier: the dead object at ", Hex{object.start}, " (",
               object.bytes, " bytes, kind ", object.kind, ") is marked");
    });
  });
}

void Verifier::poison_unreached() const {
  const Space& space = heap_.space();
  heap_.spans().for_each_set([&](std::size_t head) {
    space.for_each_slot(
        head, [&](std::size_t index) { return space.unreached(head)[index]; },
        [](const Object& dead) { std::memset(pointer_to(dead.start), kPoison, dead.bytes); });
  });
}

void Verifier::note_dangling_words(bool collection_is_over) {
  const Space& space = heap_.space();
  if (collection_is_over) {
    dangling_.sweep(Scope::kAll, [](Address, Address) { return false; });
    freed_blocks_.clear_all();
  }
  const auto note = [&](Address at, Address word) {
    if (!space.possible_range().contains(word)) return;
    const std::optional<Object> target = space.find_object(word);
    if (target && !(collection_is_over && space.is_unreached(*target))) return;
    dangling_.erase(at);
    need_memory(dangling_.insert(at, word));
  };
  heap_.spans().for_each_set([&](std::size_t head) {
    if (!heap_.kinds()[space.span(head).kind].has_pointers()) return;
    space.for_each_slot(
        head, [&](std::size_t index) { return space.allocated(head)[index]; },
        [&](const Object& object) { for_each_word(object.range(), note); });
  });
}

void Verifier::note_freed(AddressRange large_object) {
  const Space& space = heap_.space();
  need_memory(freed_blocks_.grow_to(space.block_count()));
  freed_blocks_.set(space.block_at(large_object.begin), space.block_at(large_object.end - 1) + 1);
}

}  // namespace stillpoint::gc
