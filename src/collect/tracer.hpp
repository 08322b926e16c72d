// Marking as the collecting thread sees it during one stop: everything that is not found by the
// markers themselves enters here, and so reaches the verifier too.
#pragma once

#include <chrono>

#include "collect/client.hpp"
#include "collect/mark_crew.hpp"
#include "collect/verifier.hpp"

namespace stillpoint::gc {

// Sees a word that may be a pointer, and where it lies, or zero if that is unknown.
using Witness = FunctionRef<void(Address location, Address word, Offsets)>;

inline void show_words(AddressRange words, Offsets offsets, const auto& witness) {
  words = words.whole_words();
  for (Address at = words.begin; at < words.end; at += sizeof(Address)) {
    witness(at, cpu::racy_word_at(at), offsets);
  }
}

class Tracer {
 public:
  // `verifier` may be null.
  Tracer(Heap& heap, MarkCrew& crew, Client& client, Verifier* verifier);

  const Space& space() const { return heap_.space(); }
  // From now on scan and mark only show their words.
  void divert_to(const Witness& witness) { witness_ = &witness; }

  // These two mark at once, and leave the tracing to trace() or finish().
  void scan(AddressRange words, Offsets offsets);
  void mark(Address word, Offsets offsets);
  // Marks what `object` points to, but not the object, unless by way of a cycle.
  void mark_contents(const Object& object, bool ignores_self);
  // The same for many objects at little cost each: it is done by the next finish(). The verifier
  // does not hear of it.
  void queue_contents(const Object& object);
  // Dynamic objects may change without a write to the heap, so the marked ones are roots.
  void scan_marked_dynamic_objects();

  // False if the deadline came first.
  bool trace(unsigned helpers, std::chrono::nanoseconds deadline);
  // Traces a little work to its end, on this thread alone.
  void finish();

  std::size_t root_bytes() const { return root_bytes_; }

 private:
  void scan_object(const Object& object);

  Heap& heap_;
  MarkCrew& crew_;
  Marker& marker_;
  Client& client_;
  Verifier* verifier_;
  const Witness* witness_ = nullptr;
  AddressRange ignored_;
  std::size_t root_bytes_ = 0;
};

}  // namespace stillpoint::gc
