// Two-pass dispatch, and hardware faults that become exceptions.
#include <atomic>
#include <thread>

#include "emulator.hpp"
#include "faults/fixtures.hpp"

namespace stillpoint::testing {
namespace {

TEST_F(Dispatch, RunsCleanUpsInOrderThenTheNearestHandler) {
  const Function both({.saved = 2, .catches = true, .cleans_up = true});
  for (int round = 0; round < 100; ++round) {
    Function::cleaned_up.clear();
    ASSERT_EQ(
        run(cleaner.link(), catcher.link(), both.link(), plain.link(), cleaner.link(), kNative,
            cleaner.link(), kThrow),
        Function::kCaught + both.sum_of_marks() + catcher.sum_of_marks() + cleaner.sum_of_marks());
    ASSERT_EQ(Function::cleaned_up, (std::vector{&cleaner, &cleaner, &both}));
    ASSERT_EQ(run(outer.link(), catcher.link(), plain.link(), kThrow), caught());
  }
}

// Keeps more values across its call than there are registers of each kind for them.
template <int kSeed, std::size_t... kIndex>
[[gnu::noinline]] bool keeps_values(const Link* link, std::index_sequence<kIndex...>) {
  using Pair [[gnu::vector_size(16)]] = std::uint64_t;
  static volatile double number = kSeed;
  static volatile Pair pair = {kSeed, ~kSeed + 0ULL};
  return [link](auto... numbers) __attribute__((always_inline)) {
    return [&](auto... pairs) __attribute__((always_inline)) {
      run_chain(link);
      return ((numbers == kSeed + kIndex) && ...) &&
             ((pairs[0] == kSeed + kIndex && pairs[1] == ~kSeed + 0ULL + kIndex) && ...);
    }(pair + kIndex...);
  }(number + kIndex...);
}

template <int kSeed>
std::uint64_t with_live_values(const Link* link) {
  return keeps_values<kSeed>(link, std::make_index_sequence<20>());
}

TEST_F(Dispatch, RestoresFloatingPointAndVectorRegistersThatDiscardedFramesSaved) {
  for (int round = 0; round < 200; ++round) {
    ASSERT_TRUE(run(Link{with_live_values<100>}, catcher.link(), Link{with_live_values<200>},
                    cleaner.link(), Link{with_live_values<300>}, kThrow));
  }
}

TEST_F(Dispatch, TheDebuggerSeesEveryFrameBeforeAnyCleanUp) {
  static std::vector<std::string> seen;
  exception.before_unwinding = [](Exception&, const Frame* catching) {
    int generated = 0;
    walk_stack([&](const Frame& frame) { return (generated += frame.code() != nullptr), true; });
    seen.push_back(std::to_string(generated) + " frames, " +
                   std::to_string(Function::cleaned_up.size()) + " clean-ups, " +
                   (catching != nullptr ? "caught" : "uncaught"));
  };
  run(cleaner.link(), kThrow);
  EXPECT_EQ(uncaught, WalkEnd::kOutermost);
  run(catcher.link(), cleaner.link(), kThrow);
  EXPECT_EQ(seen, (std::vector<std::string>{"1 frames, 0 clean-ups, uncaught",
                                            "2 frames, 0 clean-ups, caught"}));
}

TEST_F(Dispatch, TheSearchAloneChangesNothing) {
  const Link ask{[](const Link*) -> std::uint64_t {
    Context here;
    here.capture();
    const std::optional found = find_catcher(exception);
    EXPECT_EQ(find_catcher(exception, {here, nullptr}).has_value(), found.has_value());
    return found ? found->frame.code()->range.begin : 0;
  }};
  EXPECT_EQ(run(cleaner.link(), ask), cleaner.sum_of_marks());
  EXPECT_EQ(run(catcher.link(), cleaner.link(), ask),
            catcher.range().begin + catcher.sum_of_marks() + cleaner.sum_of_marks());
  EXPECT_TRUE(Function::cleaned_up.empty());
}

TEST_F(Dispatch, CrossesCodeWithNoRulesAndPopsItsRecords) {
  const Function caller({.saved = 5, .transition = TransitionKind::kManagedToNative});
  const Function opaque({.saved = 5, .has_rules = false});
  const ScopedTransition kept(*Thread::current());
  EXPECT_EQ(run(outer.link(), catcher.link(), caller.link(), opaque.link(), kThrow), caught());
  EXPECT_EQ(newest_transition(*Thread::current()), &kept.record());
}

TEST_F(Dispatch, DoesNotCrossADebuggersInvoke) {
  const Link invoke{[](const Link* link) {
    Context here;
    here.capture();
    const ScopedTransition record(*Thread::attach(), TransitionKind::kDebuggerInvoke, here);
    return run_chain(link);
  }};
  uncaught = WalkEnd::kOutermost;
  EXPECT_EQ(run(catcher.link(), invoke, kThrow), catcher.sum_of_marks());
  EXPECT_EQ(uncaught, WalkEnd::kNone);
}

TEST_F(Faults, EachKindReachesTheFaultFunctionWithItsContext) {
  ASSERT_TRUE(catch_faults(throw_fault));
  expect_caught(FaultKind::kNullAccess, load, 24);
  EXPECT_EQ(last_fault.address, 24);
  EXPECT_TRUE(load.range().contains(last_fault.context.ip()));
  EXPECT_EQ(last_fault.context.get(markable_registers()[1]), load.mark(markable_registers()[1]));
  expect_caught(FaultKind::kNullAccess, plain);  // A call through null.
  expect_caught(kDivision, divide);
  expect_caught(FaultKind::kIllegalInstruction, Function({.deed = Deed::kIllegalInstruction}));
  expect_caught(FaultKind::kStackOverflow, recurse);
  EXPECT_EQ(Function::cleaned_up.size(), 5);
}

TEST_F(Faults, OverflowIsCaughtAgainAndAgainOnAnyThread) {
  ASSERT_TRUE(catch_faults(throw_fault));
  const Function lean({.deed = Deed::kRecurse});
  const Function wide({.local_bytes = 3000, .frame_pointer = true, .deed = Deed::kRecurse});
  const auto overflow = [&] {
    for (int round = 0; round < 8; ++round) {
      for (const Function* function : {&recurse, &lean, &wide}) {
        expect_caught(FaultKind::kStackOverflow, *function);
      }
    }
  };
  overflow();
  on_small_stack(overflow);
  on_small_stack([&] {
    const ScopedAttach attached;
    overflow();
  });
}

TEST_F(Faults, AFaultWithLittleStackLeftIsStillCaught) {
  ASSERT_TRUE(catch_faults(throw_fault));
  on_small_stack([&] {
    const ScopedAttach attached;
    const Address room = address_of(__builtin_frame_address(0)) - end_of_usable_stack();
    for (unsigned left = 2048; left < 16 << 10; left += 208) {
      const Function greedy({.local_bytes = static_cast<unsigned>(room - left)});
      ASSERT_EQ(run(outer.link(), catcher.link(), greedy.link(), divide.link()), caught());
      if (left > kStackToReportAFault) {
        ASSERT_EQ(last_fault.kind, kDivision) << left;
      }
    }
  });
}

TEST_F(Faults, TheFaultFunctionMayThrowACxxException) {
  if (!kHasFrameRegistry) GTEST_SKIP() << "this target's C++ exceptions cannot be shown code";
  ASSERT_TRUE(catch_faults([](const Fault& fault) { throw fault.kind; }));
  const Function visible(
      {.saved = 5, .deed = Deed::kDivideByZero, .visibility = {.exceptions = true}});
  for (int round = 0; round < 3; ++round) EXPECT_THROW(run(visible.link()), FaultKind);
}

TEST_F(Faults, AThreadWithNoStackLeftCanBeStopped) {
  ASSERT_TRUE(catch_faults(throw_fault));
  std::atomic<Thread*> attached{nullptr};
  Address end = 0;
  std::atomic<ChainFunction> chain[3] = {catcher.link().function, nullptr, nullptr};
  std::thread thread(on_small_stack, [&] {
    Thread& self = *Thread::attach();
    end = end_of_usable_stack();
    const Address room = address_of(__builtin_frame_address(0)) - end;
    const Function spinner(
        {.local_bytes = static_cast<unsigned>(room - 1024), .deed = Deed::kSpin});
    chain[1] = spinner.link().function;
    attached = &self;
    EXPECT_GT(run_chain(reinterpret_cast<const Link*>(chain)), Function::kCaught);
  });
  while (attached == nullptr) std::this_thread::yield();
  for (bool is_full = false; !is_full;) {
    handshake(*attached,
              [&](const StoppedThread& stopped) { is_full = stopped.context().sp() < end + 1024; });
  }
  chain[2] = divide.link().function;
  thread.join();
}

TEST_F(Faults, TheWorldMayStopAtAnyMoment) {
  ASSERT_TRUE(catch_faults(throw_fault));
  std::atomic<bool> done{false};
  std::atomic<Address> canary_at{0};
  std::atomic<int> rounds{0};
  std::thread thread(on_small_stack, [&] {
    const ScopedAttach attached;
    const volatile Address canary = 0;
    canary_at = address_of(&canary);
    for (; !done && !HasFailure(); ++rounds) {
      Function::cleaned_up.clear();
      expect_caught(FaultKind::kStackOverflow, recurse);
      expect_caught(FaultKind::kNullAccess, load);
      expect_caught(kDivision, divide);
    }
  });
  while (rounds == 0 && !HasFailure()) std::this_thread::yield();

  for (int stop = 0;
       (stop < emulator::rounds(1000) || rounds < emulator::rounds(100)) && !HasFailure(); ++stop) {
    std::this_thread::yield();
    WalkEnd end = WalkEnd::kNone;
    Address first = 0;
    Address last = 0;
    bool is_scanned = false;
    {
      const StoppedWorld world(std::chrono::seconds(30));
      if (!world) continue;
      world.inspect_threads([&](const StoppedThread& stopped) {
        if (&stopped.thread() == Thread::current()) return;
        StackWalker walker(stopped);
        for (bool is_first = true; walker.next(); is_first = false) {
          (is_first ? first : last) = walker.frame().ip();
        }
        end = walker.end();
      });
      world.visit_roots({[&](AddressRange roots) { is_scanned |= roots.contains(canary_at); },
                         [](Address) { return AddressRange{}; }});
    }
    EXPECT_EQ(end, WalkEnd::kOutermost) << "from " << place_of(first) << " to " << place_of(last);
    EXPECT_TRUE(is_scanned);
  }
  done = true;
  thread.join();
}

}  // namespace
}  // namespace stillpoint::testing
