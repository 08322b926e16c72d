// A slow, obvious second marker that checks the fast one (STILLPOINT_VERIFY=1).
//
// It replays the roots of the last stop from a copy, so no hook runs twice, and traces the whole
// heap from them. Whatever it reaches must be marked. After a full collection in one stop, nothing
// else may be.
//
// One kind of word is excused after a minor or concurrent collection: one that pointed at no
// object when the marker saw it, and has not been written since. An object that was allocated
// there later is not the program's to use through it.
#pragma once

#include <stillpoint/address.hpp>

#include "base/bitmap.hpp"
#include "collect/address_table.hpp"
#include "collect/marker.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

// Needs the heap lock.
class Verifier {
 public:
  static constexpr int kPoison = 0xdb;

  constexpr Verifier(const Heap& heap, const Displacements& displacements)
      : heap_(heap), displacements_(displacements) {}

  void forget_roots();
  // Returns the copy, which is what the marker must scan. It is good until the next call.
  AddressRange record(AddressRange words, Offsets offsets);

  // Aborts with the evidence if the marks are wrong.
  void check(bool exact);
  void poison_unreached() const;

  // Call when pages have just been protected, and after each collection.
  void note_dangling_words(bool collection_is_over);
  void note_freed(AddressRange large_object);

 private:
  void reach(Address word, Offsets offsets, Address location);
  bool is_excused(Address word, Address location) const;

  const Heap& heap_;
  const Displacements& displacements_;
  std::array<MappedVector<Address>, 2> roots_;  // By Offsets.
  bool exact_ = false;
  Bitmap reached_;
  MappedVector<Object> pending_;
  AddressTable<Address> dangling_;  // By location.
  Bitmap freed_blocks_;
};

}  // namespace stillpoint::gc
