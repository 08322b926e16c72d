#include "inspect/survey.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/unwind.hpp>

namespace stillpoint::inspect {
namespace {

using namespace gc;

void for_each_word(AddressRange words, auto visit) {
  show_words(words, Offsets::kAny, [&](Address at, Address word, Offsets) { visit(at, word); });
}

Place place_of(const Finalizer& finalizer) {
  return places.of_code(reinterpret_cast<Address>(finalizer.function));
}

}  // namespace

Survey::~Survey() {
  live_.release();
  live_before_.release();
  pending_.release();
  roots_.release();
  threads_.release();
  frames_.release();
  thread_words_.release();
}

bool Survey::run(Client* client, const PinnedModules& modules, const StoppedWorld& world,
                 FunctionRef<void(Survey&)> use) {
  Survey survey(client);
  const auto pass_on = [&](Address location, Address word, Offsets offsets) {
    if (survey.witness_ != nullptr) (*survey.witness_)(location, word, offsets);
  };
  bool complete = false;
  const bool diverted = collector.divert_marking(pass_on, [&] {
    complete = survey.find_all(modules, world);
    if (complete) use(survey);
  });
  if (!diverted && client != nullptr) client->push_roots(world);  // To keep the hooks in pairs.
  return complete;
}

bool Survey::find_all(const PinnedModules& modules, const StoppedWorld& world) {
  // Fresh pages are zero, and those for the holes in the heap are never touched.
  const std::size_t words = space_.block_count() * Space::kWordsPerSpan;
  need(live_.reserve(words) && live_before_.reserve(words));
  if (!out_of_memory_) {
    live_.set_size(words);
    live_before_.set_size(words);
    set_unused_slots(true);  // So that a stale pointer does not lead down a free list.
  }
  find_hook_roots(world);  // Before the stacks: it may say where they end.
  if (out_of_memory_) return false;
  find_static_roots(modules);
  find_thread_roots(world);
  find_heap_roots();
  trace();
  if (client_ == nullptr) find_old_survivors();
  find_dying();
  set_unused_slots(false);

  std::uint64_t count = 0;
  heap_.spans().for_each_set([&](std::size_t head) {
    for (std::size_t i = head * Space::kWordsPerSpan; i < (head + 1) * Space::kWordsPerSpan; ++i) {
      live_before_[i] = count;
      count += count_bits(live_[i]);
    }
  });
  return !out_of_memory_;
}

void Survey::set_unused_slots(bool live) {
  collector.caches().for_each_unused(space_, [&](const Object& first, std::size_t count) {
    for_each_mask(first.bit, first.bit + count, [&](std::size_t i, BitWord mask) {
      live_[i] = live ? live_[i] | mask : live_[i] & ~mask;
    });
  });
}

std::optional<Object> Survey::find_live(Address address) const {
  const std::optional<Object> object = space_.find_object(address);
  return object && is_live(*object) ? object : std::nullopt;
}

std::size_t Survey::live_in_span(std::size_t head) const {
  const std::size_t last = (head + 1) * Space::kWordsPerSpan - 1;
  return live_before_[last] + count_bits(live_[last]) - live_before_[head * Space::kWordsPerSpan];
}

std::uint64_t Survey::number_of(const Object& live) const {
  const std::size_t i = live.bit / kWordBits;
  return live_before_[i] + count_bits(live_[i] & low_bits(live.bit % kWordBits));
}

std::optional<Object> Survey::target_of(Address word, Offsets offsets) const {
  const std::optional<Object> object = space_.find_object(word);
  return object && (offsets == Offsets::kAny ||
                    collector.displacements().allows(word - object->start))
             ? object
             : std::nullopt;
}

void Survey::scan(const Object& object, Witness witness) {
  const auto scan_words = [&](AddressRange words) {
    for_each_word(words, [&](Address at, Address word) {
      if (word - space_.base() < space_.extent()) witness(at, word, Offsets::kRegistered);
    });
  };
  const Layout layout = heap_.kinds()[object.kind].layout;
  if (layout == Layout::kNoPointers) return;
  if (layout == Layout::kAnyWord || (layout == Layout::kDynamic && client_ == nullptr)) {
    return scan_words(object.range());
  }
  witness_ = &witness;
  heap_.kinds().visit_pointers(object.range(), object.kind,
                               {scan_words, [&](std::size_t procedure, Address environment) {
                                  client_->run_mark_procedure(procedure, object.start, environment);
                                }});
  witness_ = nullptr;
}

void Survey::for_each_edge(const Object& live, EdgeVisitor visit) {
  scan(live, [&](Address location, Address word, Offsets offsets) {
    const std::optional<Object> target = target_of(word, offsets);
    if (target && is_live(*target))
      visit(live.range().contains(location) ? location : 0, word, *target);
  });
}

void Survey::reach(const Object& object) {
  if (is_live(object)) return;
  live_[object.bit / kWordBits] |= bit_in_word(object.bit);
  if (heap_.kinds()[object.kind].has_pointers()) need(pending_.push_back(object.start));
}

// A few objects wait in a ring while their memory is fetched.
void Survey::trace() {
  std::array<Address, 8> ring{};
  for (std::size_t turn = 0, waiting = 0; waiting != 0 || !pending_.empty(); ++turn) {
    const Address arriving = pending_.empty() ? 0 : pending_.pop_back();
    if (arriving != 0) {
      SP_PREFETCH(pointer_to(arriving));
      ++waiting;
    }
    const Address ready = std::exchange(ring[turn % ring.size()], arriving);
    if (ready == 0) continue;
    --waiting;
    scan(space_.slot_in(space_.descriptor_at(ready), ready),
         [&](Address, Address word, Offsets offsets) {
           if (const std::optional<Object> target = target_of(word, offsets)) reach(*target);
         });
  }
}

void Survey::add_root(Address word, Offsets offsets, FunctionRef<Root()> describe) {
  const std::optional<Object> target = target_of(word, offsets);
  if (!target || out_of_memory_) return;
  Root root = describe();
  root.word = word;
  need(roots_.push_back(root));
  reach(*target);
}

void Survey::find_static_roots(const PinnedModules& modules) {
  collector.for_each_static_root(modules, client_, [&](AddressRange range) {
    // A program that expects no more collections may have unmapped it.
    if (!can_read(range)) return;
    for_each_word(range, [&](Address at, Address word) {
      add_root(word, Offsets::kRegistered, [&] {
        const Place place = places.of_data(at);
        return place.module != 0 ? Root{RootType::kStatic, 0, place, 0}
                                 : Root{RootType::kAdded, 0, {0, range.begin}, 0};
      });
    });
  });
}

void Survey::find_hook_roots(const StoppedWorld& world) {
  if (client_ == nullptr) return;
  AddressRange run;
  const auto see = [&](Address location, Address word, Offsets offsets) {
    run = {location == run.end ? run.begin : location, location + sizeof word};
    add_root(word, offsets, [&] { return Root{RootType::kHook, 0, {0, run.begin}, 0}; });
  };
  const Witness witness = see;
  witness_ = &witness;
  client_->push_roots(world);
  witness_ = nullptr;
}

void Survey::find_roots_of(const StoppedThread& stopped) {
  const Thread& thread = stopped.thread();
  need(threads_.push_back({thread.native_id(), thread.name()}));
  frames_.clear();
  for (StackWalker walker(stopped); walker.next();) {
    const stillpoint::Frame& frame = walker.frame();
    if (!frames_.empty() && frame.sp() < frames_.back().words.end) break;  // Another stack.
    need(frames_.push_back({{frame.sp(), std::max(frame.sp(), frame.cfa())}, frame.instruction()}));
  }
  const auto describe = [&](Address at) -> Root {
    const Context& context = stopped.context();
    const auto number = static_cast<std::uint32_t>(threads_.size());
    if (AddressRange::of(&context, sizeof context).contains(at) ||
        context.vector_state.contains(at)) {
      return {RootType::kRegister, number, {}, 0};
    }
    const Frame* frame = std::ranges::partition_point(
        frames_, [&](const Frame& inner) { return inner.words.end <= at; });
    if (frame != frames_.end() && frame->words.contains(at)) {
      return {RootType::kStack, number, places.of_code(frame->instruction), 0};
    }
    return {thread.stack().contains(at) ? RootType::kStack : RootType::kThreadLocal, number, {}, 0};
  };
  stopped.visit_roots({[&](AddressRange words) {
                         for_each_word(words, [&](Address at, Address word) {
                           add_root(word, Offsets::kAny, [&] {
                             thread_words_.erase(at);
                             need(thread_words_.insert(at, word));
                             return describe(at);
                           });
                         });
                       },
                       [&](Address sp) { return collector.block_around(sp); }});
}

// Only the whole world knows the roots that belong to no one thread, and it repeats the others.
void Survey::find_thread_roots(const StoppedWorld& world) {
  world.inspect_threads([&](const StoppedThread& stopped) { find_roots_of(stopped); });
  world.visit_roots({[&](AddressRange words) {
                       for_each_word(words, [&](Address at, Address word) {
                         if (word - space_.base() >= space_.extent()) return;
                         const Address* seen = thread_words_.find(at);
                         if (seen != nullptr && *seen == word) return;
                         add_root(word, Offsets::kAny, [&] {
                           return Root{RootType::kOtherStack, 0, {0, words.begin}, 0};
                         });
                       });
                     },
                     [&](Address sp) { return collector.block_around(sp); }});
}

void Survey::find_heap_roots() {
  heap_.spans().for_each_set([&](std::size_t head) {
    if (heap_.kinds()[space_.span(head).kind].collectable) return;
    space_.for_each_marked(head, [&](const Object& object) {
      add_root(object.start, Offsets::kAny,
               [] { return Root{RootType::kUncollectable, 0, {}, 0}; });
    });
  });
  const auto add_data = [&](Address, const Finalizer& finalizer) {
    add_root(address_of(finalizer.data), Offsets::kAny,
             [&] { return Root{RootType::kFinalizerData, 0, place_of(finalizer), 0}; });
  };
  const Finalizers& finalizers = collector.finalizers();
  finalizers.registered().for_each(Scope::kAll, add_data);
  for (const ReadyFinalizer& ready : finalizers.newest_ready(finalizers.ready_count())) {
    add_data(ready.object, ready.finalizer);
  }
}

void Survey::find_old_survivors() {
  heap_.spans().for_each_set([&](std::size_t head) {
    space_.for_each_marked(head, [&](const Object& object) { reach(object); });
    trace();
  });
}

// All are chosen before any is traced, so that none hides another.
void Survey::find_dying() {
  const auto add_if_dead = [&](Address object, const Finalizer& finalizer) {
    if (find_live(object)) return;
    add_root(object, Offsets::kAny,
             [&] { return Root{RootType::kDying, 0, place_of(finalizer), 0}; });
  };
  const Finalizers& finalizers = collector.finalizers();
  finalizers.registered().for_each(Scope::kAll, add_if_dead);
  for (const ReadyFinalizer& ready : finalizers.newest_ready(finalizers.ready_count())) {
    add_if_dead(ready.object, ready.finalizer);
  }
  trace();
}

}  // namespace stillpoint::inspect
