#include "unwind/follow/machine.hpp"

#include <algorithm>
#include <span>

namespace stillpoint::follow {

Machine::Machine(unsigned stack_pointer) : stack_pointer_(stack_pointer) {
  for (unsigned number = 0; number < kRegisters; ++number) {
    registers_[number] = Value::initial(number);
  }
}

Value Machine::load(Value address) const {
  if (address.kind != Value::kSum) return {};
  const std::span stores(stores_, store_count_);
  const auto stored = std::ranges::find(stores, address, &Store::address);
  if (stored != stores.end()) return stored->value;
  const bool was_free = address.base == stack_pointer_ && address.offset < 0;
  return was_free ? Value{} : Value{Value::kLoaded, address.base, address.offset};
}

void Machine::store(Value address, Value value) {
  if (address.kind != Value::kSum) return;
  const std::span stores(stores_, store_count_);
  const auto stored = std::ranges::find(stores, address, &Store::address);
  if (stored != stores.end()) {
    stored->value = value;
  } else if (store_count_ < kMaxStores) {
    stores_[store_count_++] = {address, value};
  }
}

Value Machine::place_of(Value value) const {
  const std::span stores(stores_, store_count_);
  const auto stored = std::ranges::find(stores, value, &Store::value);
  return stored != stores.end() ? stored->address : Value{};
}

}  // namespace stillpoint::follow
