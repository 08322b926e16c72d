// Generated functions that throw, fault and catch.
#pragma once

#include <gtest/gtest.h>
#include <stillpoint/exceptions.hpp>
#include <stillpoint/faults.hpp>

#include "system.hpp"
#include "unwind/generated_code.hpp"

namespace stillpoint::testing {

inline thread_local Exception exception{Function::examine};
inline thread_local Fault last_fault{};
inline thread_local WalkEnd uncaught;

inline const Link kThrow{[](const Link*) -> std::uint64_t {
  uncaught = throw_exception(exception);
  return 0;
}};
inline const Link kNative{[](const Link* link) { return run_chain(link) + 1; }};

inline const FaultKind kDivision =
    kThisPlatform.division_traps ? FaultKind::kDivision : FaultKind::kIllegalInstruction;

inline void throw_fault(const Fault& fault) {
  last_fault = fault;
  uncaught = throw_exception(exception);
}

template <typename... Links>
std::uint64_t run(Links... links) {
  const Link chain[] = {links..., Link{}};
  return run_chain(chain);
}

inline Link word(Address value) { return {reinterpret_cast<ChainFunction>(value)}; }

class Dispatch : public ::testing::Test {
 protected:
  void SetUp() override {
    exception = {Function::examine};
    Function::cleaned_up.clear();
  }

  // What a chain returns when `catcher`, called by `outer`, has caught with its registers restored.
  std::uint64_t caught() const {
    return Function::kCaught + catcher.sum_of_marks() + outer.sum_of_marks();
  }

  const Function outer{{.saved = 5}};
  const Function catcher{{.saved = 3, .frame_pointer = true, .catches = true}};
  const Function plain{{.saved = 5, .local_bytes = 200, .frame_pointer = true}};
  const Function cleaner{{.saved = 4, .cleans_up = true}};
};

class Faults : public Dispatch {
 protected:
  // In a thread with a small stack, so that overflowing it is quick.
  static void on_small_stack(const std::function<void()>& body) {
    run_on_small_stack([&] {
      EXPECT_TRUE(prepare_thread_for_faults());
      body();
    });
  }

  void expect_caught(FaultKind kind, const Function& faulting, Address next = 0) const {
    ASSERT_EQ(run(outer.link(), catcher.link(), cleaner.link(), faulting.link(), word(next)),
              caught());
    ASSERT_EQ(last_fault.kind, kind);
  }

  const Function load{{.saved = 2, .deed = Deed::kLoadThroughNext}};
  const Function divide{{.saved = 5, .frame_pointer = true, .deed = Deed::kDivideByZero}};
  const Function recurse{{.saved = 5, .local_bytes = 400, .deed = Deed::kRecurse}};
};

}  // namespace stillpoint::testing
