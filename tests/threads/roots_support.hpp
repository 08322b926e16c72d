// Tools for testing what a stop finds.
#pragma once

#include <stillpoint/memory.hpp>
#include <stillpoint/modules.hpp>

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <vector>

#include "threads/support.hpp"

namespace stillpoint::test {

inline constexpr std::size_t kStackBytes = 256 << 10;

// Stands for a pointer. Only the thread under test ever computes one.
inline constexpr Address kTokenMask = Address{0x5a17'c0de} << (8 * sizeof(Address) - 32);
[[gnu::noinline]] inline Address token(Address number) {
  __asm__ volatile("" : "+r"(number));
  return kTokenMask + number;
}

// What one stop found.
class Roots {
 public:
  explicit Roots(AddressRange runtime_block = {}) {
    ranges_.reserve(100'000);
    const auto visit = [&](AddressRange words) { note(words); };
    const auto block = [&](Address) { return runtime_block; };
    with_saved_context([&] {
      with_pinned_modules([&](const PinnedModules&) {
        const StoppedWorld world(kPatient);
        world.visit_roots({visit, block});
      });
    });
  }

  bool hold(Address number) const { return (tokens_ >> number & 1) != 0; }
  std::size_t bytes() const { return bytes_; }
  bool cover(Address address) const {
    return std::ranges::any_of(ranges_,
                               [=](AddressRange range) { return range.contains(address); });
  }

 private:
  __attribute__((no_sanitize("address", "thread"), noinline)) void note(AddressRange words) {
    bytes_ += words.size();
    if (ranges_.size() < ranges_.capacity()) ranges_.push_back(words);
    for (Address at = words.begin; at < words.end; at += sizeof(Address)) {
      const Address number = *pointer_to<Address>(at) - kTokenMask;
      if (number > 0 && number < 64) tokens_ |= std::uint64_t{1} << number;
    }
  }

  std::vector<AddressRange> ranges_;
  std::uint64_t tokens_ = 0;
  std::size_t bytes_ = 0;
};

[[gnu::noinline]] inline void holding(Address number, const std::function<void()>& body) {
  volatile Address local = token(number);
  __asm__ volatile("" : : "r"(&local) : "memory");  // So that ASan moves it to a fake frame.
  body();
  local = 0;
}

// Runs `body` some way down the stack, and tells where.
[[gnu::noinline]] inline void deeper(std::atomic<Address>& frame,
                                     const std::function<void()>& body) {
  frame = address_of(__builtin_alloca(512));
  body();
  __asm__ volatile("" : : : "memory");
}

inline AddressRange map_stack() {
  char* pages = static_cast<char*>(map_pages(kStackBytes + 2 * page_size()));
  mprotect(pages, page_size(), PROT_NONE);
  mprotect(pages + page_size() + kStackBytes, page_size(), PROT_NONE);
  return AddressRange::of(pages + page_size(), kStackBytes);
}

class Coroutine {
 public:
  Coroutine(AddressRange stack, std::function<void()> body) : body_(std::move(body)) {
    getcontext(&inside_);
    inside_.uc_stack.ss_sp = pointer_to(stack.begin);
    inside_.uc_stack.ss_size = stack.size();
    inside_.uc_link = &outside_;
    makecontext(&inside_, [] { entering->body_(); }, 0);
  }
  void enter() {
    entering = this;
    swapcontext(&outside_, &inside_);
    entering = nullptr;
  }
  void leave() { swapcontext(&inside_, &outside_); }

 private:
  static inline thread_local Coroutine* entering;
  std::function<void()> body_;
  ucontext_t inside_;
  ucontext_t outside_;
};

using Body = std::function<void()>;

// `scenario` runs its argument in some odd place, holding tokens 1 to `count` on the way. They
// must be found both when another thread stops it there and when the main thread stops itself.
inline void expect_found(Address count, const std::function<void(const Body&)>& scenario) {
  const auto check = [count] {
    const Roots roots;
    for (Address number = 1; number <= count; ++number) EXPECT_TRUE(roots.hold(number)) << number;
  };
  {
    const Subject subject([&](Subject& self) { scenario([&] { self.idle(); }); });
    check();
  }
  Thread::attach();
  scenario(check);
}

// ThreadSanitizer must be told of every switch of stacks.
#define NEEDS_PLAIN_STACKS() \
  if (kUnderTsan) GTEST_SKIP() << "ThreadSanitizer keeps a shadow stack"

}  // namespace stillpoint::test
