#include "collect/finalizers.hpp"

#include <algorithm>

namespace stillpoint::gc {
namespace {

constexpr std::size_t kKeptQueueSize = 16384;

std::optional<Object> find_dead(const Space& space, Address address) {
  const std::optional<Object> object = space.find_slot(address);
  return object && space.is_unreached(*object) ? object : std::nullopt;
}

}  // namespace

std::optional<Finalizer> Finalizers::replace(Address object, const Finalizer& finalizer) {
  if (finalizer.function != nullptr && !registered_.reserve_one()) return std::nullopt;
  const Finalizer previous = registered_.erase(object).value_or(Finalizer{});
  if (finalizer.function != nullptr) static_cast<void>(registered_.insert(object, finalizer));
  any_unreachable_order_ |= finalizer.order == FinalizerOrder::kUnreachable;
  return previous;
}

void Finalizers::mark_roots(Tracer& tracer, Scope scope) const {
  const AddressRange heap = tracer.space().possible_range();
  const auto mark_data = [&](const Finalizer& finalizer) {
    const Address data = address_of(finalizer.data);
    if (heap.contains(data)) tracer.mark(data, Offsets::kAny);
  };
  registered_.for_each(scope, [&](Address, const Finalizer& finalizer) { mark_data(finalizer); });
  for (const ReadyFinalizer& ready : newest_ready(ready_count_)) {
    tracer.mark(ready.object, Offsets::kAny);
    mark_data(ready.finalizer);
  }
}

bool Finalizers::make_ready(Address object, const Finalizer& finalizer) {
  if (!ready_.push_back({object, finalizer})) return false;
  add_relaxed(ready_count_, 1);
  return true;
}

Finalizers::Selection Finalizers::select(Tracer& tracer, Scope scope, bool honours_unreachable) {
  const Space& space = tracer.space();
  Selection selection;

  // What an ordered object points to must wait for it.
  registered_.for_each(scope, [&](Address address, const Finalizer& finalizer) {
    if (finalizer.order == FinalizerOrder::kUnordered) return;
    const std::optional<Object> dead = find_dead(space, address);
    if (!dead) return;
    tracer.mark_contents(*dead, finalizer.order == FinalizerOrder::kIgnoreSelf);
    tracer.finish();
    if (!space.is_unreached(*dead)) selection.in_cycle = address;
  });

  // The dead that remain are ready, except those that give way to unordered objects.
  const bool some_give_way = honours_unreachable && any_unreachable_order_;
  const std::size_t waiting_before = ready_count_;
  const auto take_dead = [&](bool those_that_give_way) {
    const std::size_t count_before = ready_count_;
    registered_.for_each(scope, [&](Address address, Finalizer& finalizer) {
      const bool gives_way = some_give_way && finalizer.order == FinalizerOrder::kUnreachable;
      if (gives_way != those_that_give_way || !space.is_unreached(address)) return;
      if (make_ready(address, finalizer)) {
        finalizer.function = nullptr;
      } else {
        tracer.mark(address, Offsets::kAny);
      }
    });
    for (const ReadyFinalizer& ready : newest_ready(ready_count_ - count_before)) {
      tracer.mark(ready.object, Offsets::kAny);
    }
    tracer.finish();
  };
  take_dead(false);
  if (some_give_way) take_dead(true);

  // An object that the program freed by hand takes its finalizer with it.
  registered_.sweep(scope, [&](Address address, const Finalizer& finalizer) {
    return finalizer.function != nullptr && space.find_object(address);
  });
  selection.ready_count = ready_count_ - waiting_before;
  return selection;
}

void Finalizers::select_all() {
  // Those that stay for lack of memory must stay recent, so nothing is swept.
  registered_.for_each(Scope::kAll, [&](Address address, const Finalizer& finalizer) {
    if (make_ready(address, finalizer)) registered_.erase(address);
  });
}

std::optional<ReadyFinalizer> Finalizers::take_ready() {
  if (ready_count_ == 0) return std::nullopt;
  const ReadyFinalizer ready = newest_ready(ready_count_).front();
  add_relaxed(ready_count_, -1);
  if (ready_count_ == 0 || (ready_count_ < ready_.size() / 4 && ready_.size() > kKeptQueueSize)) {
    std::ranges::copy(newest_ready(ready_count_), ready_.begin());
    ready_.set_size(ready_count_);
    ready_.shrink_to(kKeptQueueSize);
  }
  return ready;
}

}  // namespace stillpoint::gc
