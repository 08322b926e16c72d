// Decides whether an address that came from a stack, or from a table, may be read.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/thread.hpp>

#include <algorithm>
#include <cstddef>

#include "cpu/unwinding.hpp"
#include "os/known_stack.hpp"
#include "os/thread_memory.hpp"

namespace stillpoint {

// Protection never changes inside an aligned block of this size.
inline constexpr std::size_t kSmallestPage = 4096;

// Asks the system.
inline bool is_readable(Address address) {
  return address + kSmallestPage > address && os::is_readable({address, address + 1});
}

// It keeps a window of memory known to be readable and asks the system only about the rest. One
// readable page of the thread's own stack vouches for everything above it.
class StackMemory {
 public:
  explicit StackMemory(const Thread* thread) {
    if (thread == nullptr) return;
    stack_ = thread->stack();
    if (thread->is_main() && stack_.size() > kSureOfMainStack) {
      stack_.begin = stack_.end - kSureOfMainStack;
    }
  }

  // For the calling thread: `sp` is that of a frame above the caller's.
  void trust_live(Address sp) {
    if (stack_.end == 0) stack_ = os::known_own_stack(sp);
    window_ = {sp - cpu::kScratchBelowSp, stack_.contains(sp) ? stack_.end : align_up(sp, kPage)};
  }

  AddressRange stack() const { return stack_; }
  AddressRange window() const { return window_; }

  bool readable(Address address, std::size_t size = sizeof(Address)) {
    const AddressRange wanted{address, address + size};
    return !wanted.empty() && (window_.contains(wanted) || widen(wanted));
  }

 private:
  static constexpr std::size_t kPage = kSmallestPage;
  // With no limit on its size, other mappings may come to lie within the main stack's bounds.
  static constexpr std::size_t kSureOfMainStack = 128 << 20;

  SP_NOINLINE bool widen(AddressRange wanted) {
    AddressRange pages{align_down(wanted.begin, kPage), align_up(wanted.end, kPage)};
    if (pages.empty()) return false;
    for (Address page = pages.begin; page != pages.end; page += kPage) {
      if (!window_.contains({page, page + kPage}) && !is_readable(page)) return false;
    }
    if (stack_.contains(wanted)) pages.end = std::max(pages.end, stack_.end);
    if (pages.begin <= window_.end && window_.begin <= pages.end) {
      pages = {std::min(pages.begin, window_.begin), std::max(pages.end, window_.end)};
    }
    window_ = pages;
    return true;
  }

  AddressRange stack_;
  AddressRange window_;
};

// A damaged frame may point anywhere readable: unaligned, or at a sanitizer's red zone.
template <typename T = Address>
SP_NO_SANITIZE("address", "thread")
inline T load_unchecked(Address address) {
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    T value;
  };
  return pointer_to<const Unaligned>(address)->value;
}

}  // namespace stillpoint
