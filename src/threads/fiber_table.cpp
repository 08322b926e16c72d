#include "threads/fiber_table.hpp"

#include <algorithm>

#include "os/outside_control.hpp"
#include "threads/registry.hpp"

namespace stillpoint {

FiberTable& fibers() {
  static constinit FiberTable table;
  return table;
}

bool FiberTable::add(Fiber& fiber, AddressRange stack) {
  if (stack.empty() || fiber.slot_ != Fiber::kUnregistered) return false;
  if (!entries_.push_back({stack, &fiber, 0})) return false;
  fiber.stack_ = stack;
  fiber.slot_ = entries_.size() - 1;
  sorted_ = false;
  return true;
}

void FiberTable::remove(Fiber& fiber) {
  if (fiber.slot_ == Fiber::kUnregistered) return;
  entries_[fiber.slot_] = entries_.back();
  entries_.pop_back().fiber->slot_ = fiber.slot_;
  fiber.slot_ = Fiber::kUnregistered;
  fiber.stack_ = {};
  fiber.set_parked_at(0);
  sorted_ = false;
}

FiberTable::Entry* FiberTable::search(Address address) {
  const auto end_of = [](const Entry& entry) { return entry.stack.end; };
  if (!std::exchange(sorted_, true)) {
    std::ranges::sort(entries_, {}, end_of);
    for (std::size_t slot = 0; slot < entries_.size(); ++slot) entries_[slot].fiber->slot_ = slot;
  }
  Entry* found = std::ranges::upper_bound(entries_, address, {}, end_of);
  return found != entries_.end() ? found : nullptr;
}

AddressRange FiberTable::at_or_above(Address address) {
  const Entry* entry = search(address);
  return entry != nullptr ? entry->stack : AddressRange{};
}

AddressRange FiberTable::claim_running(Address sp) {
  Entry* entry = search(sp);
  if (entry == nullptr || !entry->stack.contains(sp)) return {};
  entry->claimed_in = scan_;
  return entry->stack;
}

void FiberTable::visit_unclaimed(FunctionRef<void(AddressRange)> visit) const {
  for (const Entry& entry : entries_) {
    if (entry.claimed_in == scan_) continue;
    const Address parked_at = entry.fiber->parked_at();
    const AddressRange live = entry.stack.contains(parked_at)
                                  ? AddressRange{parked_at, entry.stack.end}
                                  : os::committed_part(entry.stack);
    visit(live.whole_words());
  }
}

bool Fiber::register_stack(AddressRange stack) {
  const registry::Lock lock;
  return fibers().add(*this, stack);
}

void Fiber::unregister_stack() {
  const registry::Lock lock;
  fibers().remove(*this);
}

AddressRange find_stack(Address address) {
  const registry::Lock lock;
  AddressRange best = fibers().at_or_above(address);
  if (best.contains(address)) return best;
  registry::attached().for_each([&](const Thread& thread) {
    const AddressRange stack = thread.stack();
    if (stack.end > address && (best.empty() || stack.begin < best.begin)) best = stack;
  });
  return best;
}

}  // namespace stillpoint
