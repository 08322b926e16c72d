#include "collect/finalizers.hpp"

#include <algorithm>

namespace stillpoint::gc {
namespace {

constexpr std::size_t kKeptQueueSize = 16384;

// Read as plain words, the entries point to their objects and their data.
void mark_ready(Tracer& tracer, std::span<const ReadyFinalizer> ready) {
  tracer.scan(AddressRange::of(ready.data(), ready.size_bytes()), Offsets::kAny);
}

}  // namespace

std::optional<Finalizer> Finalizers::replace(Address object, const Finalizer& finalizer) {
  if (finalizer.function != nullptr && !registered_.reserve_one()) return std::nullopt;
  const Finalizer previous = registered_.erase(object).value_or(Finalizer{});
  if (finalizer.function != nullptr) static_cast<void>(registered_.insert(object, finalizer));
  any_data_ |= finalizer.data != nullptr;
  any_unreachable_order_ |= finalizer.order == FinalizerOrder::kUnreachable;
  return previous;
}

void Finalizers::mark_roots(Tracer& tracer, Scope scope) const {
  const AddressRange heap = tracer.space().possible_range();
  if (any_data_) {
    registered_.for_each(scope, [&](Address, const Finalizer& finalizer) {
      const Address data = address_of(finalizer.data);
      if (heap.contains(data)) tracer.mark(data, Offsets::kAny);
    });
  }
  mark_ready(tracer, newest_ready(ready_count_));
}

bool Finalizers::make_ready(Address object, const Finalizer& finalizer) {
  if (!ready_.push_back({object, finalizer})) return false;
  add_relaxed(ready_count_, 1);
  return true;
}

// Returns an object that its own pointers keep from being finalized, if there is one.
Address Finalizers::find_dead(Tracer& tracer, Scope scope) {
  const Space& space = tracer.space();
  Address in_cycle = 0;
  dead_.clear();
  registered_.for_each(scope, [&](Address address, Finalizer& finalizer) {
    const std::optional<Object> object = space.find_object(address);
    if (!object) {
      finalizer.function = nullptr;  // The program freed it by hand.
    } else if (!space.is_unreached(*object)) {
      return;
    } else if (!dead_.push_back({address, object->bit, &finalizer})) {
      tracer.mark(address, Offsets::kAny);
    } else if (finalizer.order != FinalizerOrder::kUnordered) {
      // What it points to must wait for it.
      tracer.mark_contents(*object, finalizer.order == FinalizerOrder::kIgnoreSelf);
      tracer.finish();
      if (!space.is_unreached(*object)) in_cycle = address;
    }
  });
  tracer.finish();
  return in_cycle;
}

Finalizers::Selection Finalizers::select(Tracer& tracer, Scope scope, bool honours_unreachable) {
  const Address in_cycle = find_dead(tracer, scope);

  // Those that are still unreached are ready, except the ones that give way to unordered objects.
  const bool some_give_way = honours_unreachable && any_unreachable_order_;
  const std::size_t waiting_before = ready_count_;
  const auto take_dead = [&](bool those_that_give_way) {
    const std::size_t count_before = ready_count_;
    for (const Dead& dead : dead_) {
      const bool gives_way = some_give_way && dead.finalizer->order == FinalizerOrder::kUnreachable;
      if (gives_way != those_that_give_way || !tracer.space().is_unreached_bit(dead.bit)) continue;
      if (make_ready(dead.address, *dead.finalizer)) {
        dead.finalizer->function = nullptr;
      } else {
        tracer.mark(dead.address, Offsets::kAny);
      }
    }
    mark_ready(tracer, newest_ready(ready_count_ - count_before));
    tracer.finish();
  };
  take_dead(false);
  if (some_give_way) take_dead(true);

  registered_.sweep(
      scope, [](Address, const Finalizer& finalizer) { return finalizer.function != nullptr; });
  dead_.shrink_to(kKeptQueueSize);
  ready_.shrink_to(kKeptQueueSize);
  return {ready_count_ - waiting_before, in_cycle};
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
  if (ready_count_ <= ready_.size() / 4 && (ready_count_ == 0 || ready_.size() > kKeptQueueSize)) {
    std::ranges::copy(newest_ready(ready_count_), ready_.begin());
    ready_.set_size(ready_count_);
  }
  return ready;
}

}  // namespace stillpoint::gc
