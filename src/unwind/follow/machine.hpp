// Runs code without its data
//
// Where no table describes an instruction, the code itself does: on every path to its return, a
// function moves the stack pointer and restores registers in the same way. So a decoder follows one
// path and tells this machine only about such instructions. Each value is known in terms of the
// registers at the start, which is what a row of rules says too.
//
// Other writes to a register are not seen. They do not matter for one that calls preserve, since
// it will be restored before the return.
#pragma once

#include <cstdint>

namespace stillpoint::follow {

struct Value {
  enum Kind : std::uint8_t {
    kUnknown,
    kSum,     // What register `base` held at the start, plus `offset`.
    kLoaded,  // The word that lay at that address.
  };

  Kind kind = kUnknown;
  std::uint8_t base = 0;
  std::int32_t offset = 0;

  static constexpr Value initial(unsigned number) {
    return {kSum, static_cast<std::uint8_t>(number), 0};
  }
  constexpr Value plus(std::uint32_t bytes) const {
    return kind == kSum ? Value{kSum, base, static_cast<std::int32_t>(offset + bytes)} : Value{};
  }
  constexpr std::int32_t distance_from(Value other) const {
    return static_cast<std::int32_t>(static_cast<std::uint32_t>(offset) - other.offset);
  }
  friend constexpr bool operator==(Value, Value) = default;
};

class Machine {
 public:
  static constexpr unsigned kRegisters = 48;

  explicit Machine(unsigned stack_pointer);

  Value& operator[](unsigned number) { return registers_[number]; }
  Value operator[](unsigned number) const { return registers_[number]; }
  Value& sp() { return registers_[stack_pointer_]; }
  Value sp() const { return registers_[stack_pointer_]; }

  Value load(Value address) const;
  void store(Value address, Value value);
  // Where `value` was first stored, of the places that still hold it.
  Value place_of(Value value) const;

 private:
  // Later stores are dropped. A prologue comes first, and makes fewer.
  static constexpr unsigned kMaxStores = 32;

  struct Store {
    Value address;
    Value value;
  };

  unsigned stack_pointer_;
  unsigned store_count_ = 0;
  Value registers_[kRegisters];
  Store stores_[kMaxStores];
};

}  // namespace stillpoint::follow
