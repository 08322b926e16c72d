// Stacks of which nothing is known but a stack pointer.
#pragma once

#include <stillpoint/address.hpp>

#include <array>

#include "os/thread_memory.hpp"

namespace stillpoint {

// Serves one scan. Stacks without guard pages merge into one mapping, so it remembers the largest
// stretches that it has copied, and does not visit them again.
class UnknownStacks {
 public:
  // Visits copies of the words from `top`, which is `sp` less any red zone, to the furthest place
  // where the stack can end. Copies, because that may take in memory that its owner unmaps.
  void scan(Address sp, Address top, os::RangeVisitor visit);

 private:
  struct Stretch {
    AddressRange extent;
    AddressRange copied;  // A copy that starts inside this would end where it ends.
  };

  Stretch& stretch_around(Address sp, Address top);

  std::array<Stretch, 16> stretches_;
};

}  // namespace stillpoint
