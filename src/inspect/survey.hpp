// Finds what is live and what holds it, without collecting.
//
// A survey has marks of its own, so it frees nothing, clears no link, readies no finalizer and
// leaves a concurrent collection as it was. Its edges are the marker's: the same roots, layouts and
// displacements, and the program's hooks push into it through a diverted Tracer.
//
// Hooks may run only on a thread of the program that has called in. A survey without them scans
// custom objects word by word, and takes in whatever else survived the last collection, since a
// hook may be what holds it.
#pragma once

#include <stillpoint/modules.hpp>
#include <stillpoint/stop.hpp>

#include <span>

#include "collect/collector.hpp"
#include "inspect/places.hpp"

namespace stillpoint::inspect {

// Needs both locks and a stopped world.
class Survey {
 public:
  struct Root {
    RootType type;
    std::uint32_t thread;  // Counted from one.
    Place place;
    Address word;
  };
  struct NamedThread {
    NativeId id;
    ThreadName name;
  };
  // The location is zero if the object's own words do not hold the pointer.
  using EdgeVisitor = FunctionRef<void(Address location, Address word, const gc::Object& target)>;

  // Without a client, no hook runs. False if memory ran out; otherwise `use` has seen the survey.
  static bool run(gc::Client* client, const PinnedModules& modules, const StoppedWorld& world,
                  FunctionRef<void(Survey&)> use);

  std::span<const Root> roots() const { return roots_; }
  std::span<const NamedThread> threads() const { return threads_; }

  std::optional<gc::Object> find_live(Address address) const;
  std::size_t live_in_span(std::size_t head) const;
  void for_each_live(std::size_t head, auto visit) const {
    space_.for_each_slot(
        head, [&](std::size_t i) { return live_[head * gc::Space::kWordsPerSpan + i]; }, visit);
  }
  // Live objects are numbered from zero, in the order of their addresses.
  std::uint64_t number_of(const gc::Object& live) const;
  void for_each_edge(const gc::Object& live, EdgeVisitor visit);

 private:
  struct Frame {
    AddressRange words;
    Address instruction;
  };

  explicit Survey(gc::Client* client) : client_(client) {}
  ~Survey();

  bool find_all(const PinnedModules& modules, const StoppedWorld& world);
  void need(bool memory) { out_of_memory_ |= !memory; }
  bool is_live(const gc::Object& object) const {
    return (live_[object.bit / kWordBits] & bit_in_word(object.bit)) != 0;
  }
  void set_unused_slots(bool live);
  std::optional<gc::Object> target_of(Address word, gc::Offsets offsets) const;
  void scan(const gc::Object& object, gc::Witness witness);
  void reach(const gc::Object& object);
  void trace();

  void add_root(Address word, gc::Offsets offsets, FunctionRef<Root()> describe);
  void find_static_roots(const PinnedModules& modules);
  void find_hook_roots(const StoppedWorld& world);
  void find_thread_roots(const StoppedWorld& world);
  void find_roots_of(const StoppedThread& stopped);
  void find_heap_roots();
  void find_dying();
  void find_old_survivors();

  gc::Client* client_;
  gc::Heap& heap_ = gc::collector.heap();
  const gc::Space& space_ = heap_.space();
  const gc::Witness* witness_ = nullptr;  // Of whatever a hook pushes now.
  bool out_of_memory_ = false;

  MappedVector<BitWord> live_;
  MappedVector<std::uint64_t> live_before_;  // For each word of live_.
  MappedVector<Address> pending_;
  MappedVector<Root> roots_;
  MappedVector<NamedThread> threads_;
  MappedVector<Frame> frames_;
  gc::AddressTable<Address> thread_words_;  // By location.
};

}  // namespace stillpoint::inspect
