// Objects that the program wants to see once more before they are freed.
#pragma once

#include <cstdint>
#include <optional>

#include "collect/address_table.hpp"
#include "collect/tracer.hpp"

namespace stillpoint::gc {

// What a dead object with a finalizer does for the finalizable objects that it points to.
enum class FinalizerOrder : std::uint8_t {
  kOrdered,      // Holds them back. One that reaches itself is never finalized.
  kIgnoreSelf,   // The same, but its direct pointers to itself do not count.
  kUnordered,    // Nothing.
  kUnreachable,  // As kOrdered, and it waits even for the unordered objects that point to it.
};

struct Finalizer {
  void (*function)(void* object, void* data) = nullptr;
  void* data = nullptr;
  FinalizerOrder order = FinalizerOrder::kOrdered;
};

struct ReadyFinalizer {
  Address object;
  Finalizer finalizer;
};

// Needs the heap lock, except for has_ready.
class Finalizers {
 public:
  const AddressTable<Finalizer>& registered() const { return registered_; }

  // A null function removes it. Returns the previous one, or nothing without memory.
  std::optional<Finalizer> replace(Address object, const Finalizer& finalizer);

  // A finalizer's data lives as long as the finalizer; an object that is ready, until it has run.
  void mark_roots(Tracer& tracer, Scope scope) const;

  struct Selection {
    std::size_t ready_count = 0;
    Address in_cycle = 0;  // One object that its own pointers keep from being finalized.
  };
  // Once all else is marked: makes ready the dead objects whose turn it is, and marks everything
  // that any finalizer may yet see.
  Selection select(Tracer& tracer, Scope scope, bool honours_unreachable);
  // Makes every registered finalizer ready, dead or not.
  void select_all();

  bool has_ready() const { return load_relaxed(ready_count_) != 0; }
  std::optional<ReadyFinalizer> take_ready();
  // The last `count` that became ready.
  std::span<const ReadyFinalizer> newest_ready(std::size_t count) const {
    return {ready_.end() - count, count};
  }
  std::size_t ready_count() const { return ready_count_; }

 private:
  struct Dead {
    Address address;
    std::size_t bit;
    Finalizer* finalizer;
  };

  Address find_dead(Tracer& tracer, Scope scope);
  bool make_ready(Address object, const Finalizer& finalizer);

  AddressTable<Finalizer> registered_;
  MappedVector<ReadyFinalizer> ready_;  // The last ready_count_ of them are waiting.
  std::size_t ready_count_ = 0;
  MappedVector<Dead> dead_;  // Only during select.
  bool any_data_ = false;
  bool any_unreachable_order_ = false;
};

}  // namespace stillpoint::gc
