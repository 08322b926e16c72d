// Shows the program the dead objects of whole kinds before they are freed, with no record per
// object. Disclaim procedures and leak reports are built on it.
//
// The program's code may need any lock, so it cannot run in the stop. The stop therefore marks the
// dead objects and lists them. Afterwards each is shown and, unless the program keeps it, noted as
// dismissed: the next collection that finds it dead lets it go in silence.
#pragma once

#include <stillpoint/function_ref.hpp>

#include <bitset>

#include "base/bitmap.hpp"
#include "base/mapped_vector.hpp"
#include "collect/tracer.hpp"
#include "heap/thread_cache.hpp"

namespace stillpoint::gc {

// Needs the heap lock.
class Disclaimer {
 public:
  // With `ordered`, a dead object holds back the dead ones that it points to.
  void watch(KindId kind, bool ordered) {
    watched_[kind] = true;
    ordered_[kind] = ordered;
  }

  // In the stop, before any link is cleared: what the dead of ordered kinds point to is still live.
  void mark_referents(const Heap& heap, Tracer& tracer, Scope scope) const;
  // In the stop, once everything else that will survive is marked.
  void select(Heap& heap, ThreadCaches& caches, Tracer& tracer, Scope scope);
  // After that stop, before the lock is released. `keep` sees each selected object.
  void show(const Heap& heap, FunctionRef<bool(const Object&)> keep);

 private:
  bool is_dismissed(const Object& object) const {
    return object.bit < dismissed_.size() && dismissed_.test(object.bit);
  }
  void for_each_dead(const Heap& heap, Scope scope, std::bitset<kMaxKinds> kinds, auto visit) const;

  std::bitset<kMaxKinds> watched_;
  std::bitset<kMaxKinds> ordered_;
  // By slot.
  Bitmap unused_;  // Claimed by a thread, so dead in name only.
  Bitmap dismissed_;
  MappedVector<Address> selected_;
};

}  // namespace stillpoint::gc
