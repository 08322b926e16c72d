#include "collect/tracer.hpp"

namespace stillpoint::gc {

Tracer::Tracer(Heap& heap, MarkCrew& crew, Client& client, Verifier* verifier)
    : heap_(heap), crew_(crew), marker_(crew.leader()), client_(client), verifier_(verifier) {
  if (verifier_ != nullptr) verifier_->forget_roots();
}

void Tracer::scan(AddressRange words, Offsets offsets) {
  if (witness_ != nullptr) [[unlikely]] {
    return show_words(words, offsets, *witness_);
  }
  root_bytes_ += words.size();
  marker_.scan(verifier_ != nullptr ? verifier_->record(words, offsets) : words, offsets);
}

void Tracer::mark(Address word, Offsets offsets) {
  if (witness_ != nullptr) [[unlikely]] {
    return (*witness_)(0, word, offsets);
  }
  if (ignored_.contains(word)) return;
  if (verifier_ != nullptr) {
    const Address copy = word;
    verifier_->record(AddressRange::of(&copy, sizeof copy), offsets);
  }
  marker_.mark(word, offsets);
}

void Tracer::scan_object(const Object& object) {
  const auto scan_words = [&](AddressRange words) {
    for (Address at = words.begin; at < words.end; at += sizeof(Address)) {
      const Address word = cpu::racy_word_at(at);
      if (space().possible_range().contains(word)) mark(word, Offsets::kRegistered);
    }
  };
  const Layout layout = heap_.kinds()[object.kind].layout;
  if (layout == Layout::kAnyWord) {
    scan_words(object.range());
  } else if (layout != Layout::kNoPointers) {
    heap_.kinds().visit_pointers(object.range(), object.kind,
                                 {scan_words, [&](std::size_t procedure, Address environment) {
                                    client_.run_mark_procedure(procedure, object.start,
                                                               environment);
                                  }});
  }
}

void Tracer::mark_contents(const Object& object, bool ignores_self) {
  if (ignores_self) ignored_ = object.range();
  scan_object(object);
  ignored_ = {};
}

void Tracer::queue_contents(const Object& object) {
  constexpr std::size_t kWorthTracing = 512;
  marker_.push(object);
  if (marker_.stack().size() >= kWorthTracing) finish();
}

// Only pushed here, so that one which is marked during this stop is not scanned twice.
void Tracer::scan_marked_dynamic_objects() {
  heap_.dynamic_spans().for_each_set([&](std::size_t head) {
    space().for_each_marked(head, [&](const Object& object) { marker_.push(object); });
  });
}

bool Tracer::trace(unsigned helpers, std::chrono::nanoseconds deadline) {
  const auto scan_dynamic = [&](const Object& object) { scan_object(object); };
  if (!crew_.trace(helpers, deadline, scan_dynamic)) return false;
  // The system refused a stack more memory. This needs none, and each round marks something.
  while (crew_.take_overflow()) {
    heap_.spans().for_each_set([&](std::size_t head) {
      space().for_each_marked(head, [&](const Object& object) {
        scan_object(object);
        if (!marker_.stack().empty()) crew_.trace(0, kForever, scan_dynamic);
      });
    });
  }
  return true;
}

void Tracer::finish() {
  while (!marker_.stack().empty()) marker_.trace_some();
  if (marker_.needs_attention()) trace(0, kForever);
}

}  // namespace stillpoint::gc
