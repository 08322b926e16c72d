// The registered fibers. Needs the registry's lock.
#pragma once

#include <stillpoint/fiber.hpp>

#include <cstdint>

#include "base/mapped_vector.hpp"

namespace stillpoint {

// Adding and removing take constant time. The table is sorted when somebody searches it.
class FiberTable {
 public:
  bool add(Fiber& fiber, AddressRange stack);
  void remove(Fiber& fiber);

  // The stack that holds `address`, or else the nearest above it, or else an empty range.
  AddressRange at_or_above(Address address);

  // One scan: each thread claims the stack that it is on, and the rest are visited as parked.
  void forget_claims() { ++scan_; }
  AddressRange claim_running(Address sp);
  void visit_unclaimed(FunctionRef<void(AddressRange)> visit) const;

 private:
  struct Entry {
    AddressRange stack;
    Fiber* fiber;
    std::uint64_t claimed_in;
  };

  Entry* search(Address address);

  MappedVector<Entry> entries_;
  bool sorted_ = false;
  std::uint64_t scan_ = 0;
};

FiberTable& fibers();

}  // namespace stillpoint
