// Faults among other vectored handlers, and the guard that Windows does not put back.
#include <csetjmp>

#include "faults/fixtures.hpp"

namespace stillpoint::testing {
namespace {

// A write barrier, as another library might have: it opens the page and lets the access run again.
AddressRange barrier_page;
int barrier_hits;

void install_barrier() {
  add_handler(true, [](const EXCEPTION_RECORD& record, CONTEXT&) {
    if (record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION ||
        !barrier_page.contains(record.ExceptionInformation[1])) {
      return false;
    }
    ++barrier_hits;
    return set_accessible(barrier_page, true), true;
  });
}

class Sharing : public Faults {
 protected:
  void expect_both_to_work() {
    barrier_page = map_inaccessible(1);
    barrier_hits = 0;
    EXPECT_EQ(run(load.link(), word(barrier_page.begin)), load.sum_of_marks());
    set_accessible(barrier_page, false);
    EXPECT_EQ(*pointer_to<volatile char>(barrier_page.begin), 0);
    EXPECT_EQ(barrier_hits, 2);
    expect_caught(FaultKind::kNullAccess, load);
  }
};

TEST_F(Sharing, WithHandlersInstalledEarlierAndLater) {
  install_barrier();
  ASSERT_TRUE(catch_faults(throw_fault));
  expect_both_to_work();
  install_barrier();
  expect_both_to_work();
}

TEST_F(Sharing, WithAHandlerThatTakesEverything) {
  static int taken = 0;
  ASSERT_TRUE(catch_faults(throw_fault));
  add_handler(true, [](EXCEPTION_RECORD& record, CONTEXT& context) {
    ++taken;
    if (!offer_fault(0, &record, &context)) std::_Exit(7);
    return true;
  });
  expect_caught(FaultKind::kDivision, divide);
  EXPECT_EQ(taken, 1);
  ASSERT_TRUE(catch_faults(throw_fault));
  expect_caught(FaultKind::kDivision, divide);
  EXPECT_EQ(taken, 1);
}

TEST_F(Faults, WhatIsNotOursGoesToTheNextHandler) {
  ASSERT_TRUE(catch_faults(throw_fault));
  add_handler(false, [](const EXCEPTION_RECORD& record, CONTEXT&) -> bool {
    std::_Exit(record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION ? 7 : 8);
  });
  const auto passed_on = ::testing::ExitedWithCode(7);
  const Link native_null{[](const Link*) -> std::uint64_t {
    const volatile Address address = 8;
    return *pointer_to<volatile std::uint64_t>(address);
  }};
  EXPECT_EXIT(run(catcher.link(), native_null), passed_on, "");
  EXPECT_EXIT(run(catcher.link(), load.link(), word(map_inaccessible(1).begin)), passed_on, "");
  EXPECT_EXIT(RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, nullptr), passed_on, "");
  EXPECT_DEATH(run(load.link()), "the fault function returned from null access");
}

TEST_F(Faults, TheLastErrorIsKept) {
  ASSERT_TRUE(catch_faults(throw_fault));
  SetLastError(1234);
  run(catcher.link(), plain.link(), Link{});
  run(catcher.link(), recurse.link());
  EXPECT_EQ(GetLastError(), 1234);
}

TEST_F(Faults, TheDeepestFrameMayCatchItsOwnOverflow) {
  ASSERT_TRUE(catch_faults(throw_fault));
  const Function stubborn({.local_bytes = 1000, .deed = Deed::kRecurse, .catches = true});
  on_small_stack([&] {
    for (int round = 0; round < 10; ++round) {
      ASSERT_EQ(run(stubborn.link()), Function::kCaught);
      ASSERT_EQ(last_fault.kind, FaultKind::kStackOverflow);
    }
    expect_caught(FaultKind::kStackOverflow, recurse);
    EXPECT_EQ(address_of(os::own_environment().stack.StackLimit), end_of_usable_stack());
  });
}

TEST_F(Faults, AnOverflowThatBecameACxxExceptionIsRearmedByPreparingAgain) {
  ASSERT_TRUE(catch_faults([](const Fault& fault) { throw fault.kind; }));
  const Function visible(
      {.local_bytes = 2000, .deed = Deed::kRecurse, .visibility = {.exceptions = true}});
  on_small_stack([&] {
    for (int round = 0; round < 3; ++round) {
      EXPECT_THROW(run(visible.link()), FaultKind);
      ASSERT_TRUE(prepare_thread_for_faults());
    }
  });
}

TEST_F(Faults, AFiberCanOverflow) {
  ASSERT_TRUE(catch_faults(throw_fault));
  static std::function<void()> body;
  void* home = ConvertThreadToFiber(nullptr);
  body = [&] {
    EXPECT_TRUE(prepare_thread_for_faults());
    for (int round = 0; round < 3; ++round) expect_caught(FaultKind::kStackOverflow, recurse);
    SwitchToFiber(home);
  };
  struct Start {
    static void WINAPI run(void*) { body(); }
  };
  SwitchToFiber(CreateFiberEx(0, 1 << 20, 0, Start::run, nullptr));
  expect_caught(FaultKind::kStackOverflow, recurse);
}

// Wine commits a whole stack at once, so this one is first put into the state of a young stack on
// Windows: a guard page not far below the stack pointer, and nothing under it.
TEST_F(Faults, AProbeMayStepOverTheGuardOfAStackThatHasRoomToGrow) {
  ASSERT_TRUE(catch_faults(throw_fault));
  on_small_stack([&] {
    const Address limit = align_down(address_of(__builtin_frame_address(0)), 4096) - (32 << 10);
    const Address lowest = end_of_usable_stack();
    ASSERT_TRUE(VirtualFree(pointer_to(lowest), limit - lowest, MEM_DECOMMIT));
    ASSERT_TRUE(VirtualAlloc(pointer_to(limit - 1), 1, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD));
    const_cast<NT_TIB&>(os::own_environment().stack).StackLimit = pointer_to(limit);
    EXPECT_EQ(run(load.link(), word(limit - (16 << 10))), load.sum_of_marks());
    EXPECT_LE(address_of(os::own_environment().stack.StackLimit), limit - (16 << 10));
  });
}

}  // namespace
}  // namespace stillpoint::testing
