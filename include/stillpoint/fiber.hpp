// Stacks that a runtime switches between: fibers and coroutines.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <atomic>
#include <cstddef>

namespace stillpoint {

// A stack whose live part is a root, whether a thread runs on it or not. The runtime keeps its
// own way of switching, and says here where it left off.
class Fiber {
 public:
  constexpr Fiber() = default;
  ~Fiber() {
    if (slot_ != kUnregistered) unregister_stack();
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // `stack` is readable throughout, or on Windows above its guard page, and overlaps no other
  // fiber's. False if it is empty, if this fiber has a stack already, or if memory ran out.
  [[nodiscard]] STILLPOINT_API bool register_stack(AddressRange stack);
  STILLPOINT_API void unregister_stack();
  AddressRange stack() const { return stack_; }

  // Called on this fiber. Saves the registers on its stack and runs `switch_away`, which returns
  // when some thread switches back. Meanwhile only the frames above this call are roots.
  STILLPOINT_API void park(FunctionRef<void()> switch_away);

  // For a switch that saves the registers on the stack itself: one store before leaving, and one
  // of zero after coming back. With zero, all of a stack that no thread is on counts as live.
  void set_parked_at(Address sp) { parked_at_.store(sp, std::memory_order_release); }
  Address parked_at() const { return parked_at_.load(std::memory_order_acquire); }

 private:
  friend class FiberTable;
  static constexpr std::size_t kUnregistered = ~std::size_t{0};

  AddressRange stack_;
  std::atomic<Address> parked_at_{0};
  std::size_t slot_ = kUnregistered;
};

// Among the stacks of attached threads and registered fibers: the one that holds `address`, or
// else the nearest one above it, or else an empty range.
STILLPOINT_API AddressRange find_stack(Address address);

}  // namespace stillpoint
