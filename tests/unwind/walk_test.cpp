// Walks, checked against the system's, against marked registers, and at every instruction.
#include <gtest/gtest.h>
#include <stillpoint/memory.hpp>
#include <stillpoint/unwind.hpp>

#include <atomic>
#include <deque>
#include <random>
#include <thread>

#include "cpu/unwinding.hpp"
#include "emulator.hpp"
#include "libc.hpp"
#include "unwind/chains.hpp"
#include "unwind/eh_frame.hpp"

namespace stillpoint::testing {
namespace {

// Enough walks for rules to come from the tables at first, and from the cache in the end.
constexpr int kColdAndWarm = 150;

// Three walks from different calls in this function, which therefore agree from its caller on.
[[gnu::noinline]] void compare_with_system() {
  __builtin_unwind_init();
  std::vector<Sighting> theirs = walk_by_system();

  std::vector<Sighting> ours;
  const WalkEnd end = walk_stack([&](const Frame& frame) {
    // Such a system does not know an interrupted frame from another.
    if (!kSystemHasTables && frame.interrupted())
      theirs.resize(std::min(theirs.size(), ours.size()));
    ours.push_back(
        {frame.ip(), frame.interrupted() && kSystemHidesInterruptedSp ? 0 : frame.sp(), {}});
    for (const unsigned number : kGeneralPreserved) {
      EXPECT_TRUE(frame.location(number) != nullptr || ours.size() > theirs.size());
      ours.back().registers.push_back(frame.value(number).value_or(0));
    }
    return true;
  });
  Address addresses[512];
  const std::size_t count = backtrace(addresses);

  ASSERT_EQ(end, WalkEnd::kOutermost);
  ASSERT_TRUE(kSystemHasTables ? ours.size() == theirs.size() : ours.size() >= theirs.size());
  ASSERT_EQ(count, ours.size());
  for (std::size_t i = 1; i < theirs.size(); ++i) {
    ASSERT_EQ(ours[i], theirs[i]) << "frame " << i;
    ASSERT_EQ(addresses[i], theirs[i].ip) << "frame " << i;
  }
}

void compare_random_chains() {
  const ScopedSignalStack signal_stack;
  const auto functions = functions_of_every_shape({.exceptions = kHasFrameRegistry});
  const std::vector<Link> generated = links_to(functions);
  std::vector<Link> native = links_through_the_system();
  native.insert(native.end(), {{with_alloca}, {with_realigned_stack}, {through_a_stream}});
  std::mt19937 random(4);
  for (int round = 0; round < 400 && !::testing::Test::HasFailure(); ++round) {
    std::vector<Link> chain(random() % 24);
    for (Link& link : chain) {
      link = random() % 2 == 0 ? generated[random() % generated.size()]
                               : native[random() % native.size()];
    }
    run(chain, compare_with_system);
  }
}

TEST(Walk, AgreesWithTheSystemOnAnAttachedThread) {
  const ScopedAttach attached;
  compare_random_chains();
}

TEST(Walk, AgreesWithTheSystemOnAThreadThatIsNotAttached) {
  std::thread(compare_random_chains).join();
}

// Checks each generated frame's marks, adds one to each where it is saved, and counts them.
unsigned move_marks(const Frame& frame) {
  if (frame.code() == nullptr) return 0;
  const auto& function = *static_cast<const Function*>(frame.code()->user_data);
  for (unsigned i = 0; i < function.shape().saved; ++i) {
    const unsigned number = markable_registers()[i];
    EXPECT_EQ(frame.value(number), function.mark(number));
    ++*frame.location(number);
  }
  return function.shape().saved;
}

std::uint64_t sum_of_marks(const std::deque<Function>& functions) {
  std::uint64_t sum = 0;
  for (const Function& function : functions) sum += function.sum_of_marks();
  return sum;
}

unsigned count_of_marks(const std::deque<Function>& functions) {
  unsigned count = 0;
  for (const Function& function : functions) count += function.shape().saved;
  return count;
}

TEST(Walk, ACollectorCanUpdateEverySavedRegister) {
  const auto functions = functions_of_every_shape();
  std::vector<Link> chain = links_to(functions);
  chain.insert(chain.begin() + 9, {with_realigned_stack});
  for (int round = 0; round < kColdAndWarm; ++round) {
    unsigned moved = 0;
    const std::uint64_t result = run(chain, [&] {
      walk_stack([&](const Frame& frame) { return (moved += move_marks(frame)), true; });
    });
    ASSERT_EQ(moved, count_of_marks(functions));
    ASSERT_EQ(result, sum_of_marks(functions) + moved);
  }
}

TEST(Walk, ACollectorCanUpdateRegistersThatASignalSaved) {
  auto functions = functions_of_every_shape();
  functions.emplace_back(Shape{.saved = 5, .deed = Deed::kLoadThroughNext});
  static const AddressRange page = map_inaccessible(1);
  std::vector<Link> chain = links_to(functions);
  chain.push_back({reinterpret_cast<ChainFunction>(page.begin)});
  call_on_access_fault([] {
    int signal_frames = 0;
    const WalkEnd end = walk_stack([&](const Frame& frame) {
      signal_frames += frame.kind() == FrameKind::kSignal;
      return move_marks(frame), true;
    });
    EXPECT_EQ(end, WalkEnd::kOutermost);
    EXPECT_EQ(signal_frames, 1);
    set_accessible(page, true);
  });
  for (int round = 0; round < kColdAndWarm; ++round) {
    set_accessible(page, false);
    ASSERT_EQ(run_chain(chain.data()), sum_of_marks(functions) + count_of_marks(functions));
  }
}

TEST(Walk, ACollectorCanUpdateASuspendedThread) {
  auto functions = functions_of_every_shape();
  const Function& spinner = functions.emplace_back(Shape{.saved = 4, .deed = Deed::kSpin});
  std::vector<Link> chain = links_to(functions);
  chain.push_back({nullptr});
  std::atomic<Thread*> attached{nullptr};
  std::uint64_t result = 0;
  std::thread thread([&] {
    attached = Thread::attach();
    result = run_chain(chain.data());
  });
  while (attached == nullptr) std::this_thread::yield();

  unsigned moved = 0;
  const auto update = [&](const StoppedThread& stopped) {
    Context context = stopped.context();
    const unsigned last = markable_registers()[spinner.shape().saved - 1];
    if (!spinner.range().contains(context.ip()) || context.get(last) != spinner.mark(last)) return;
    StackWalker walker = StackWalker::in_place(context, &stopped.thread());
    while (walker.next()) moved += move_marks(walker.frame());
    EXPECT_EQ(walker.end(), WalkEnd::kOutermost);
    EXPECT_TRUE(stopped.set_context(context));
  };
  while (moved == 0) ASSERT_EQ(handshake(*attached, update), StopResult::kDone);
  std::atomic_ref(chain.back().function) = [](const Link*) -> std::uint64_t { return 0; };
  thread.join();
  EXPECT_EQ(result, sum_of_marks(functions) + count_of_marks(functions));
}

TEST(Walk, ACollectorCanUpdateAThreadStoppedAtAPoll) {
  const auto functions = functions_of_every_shape();
  static std::atomic<Thread*> polling{nullptr};
  static std::atomic<bool> done{false};
  std::vector<Link> chain = links_to(functions);
  chain.push_back({[](const Link*) -> std::uint64_t {
    polling = Thread::current();
    while (!done) Thread::current()->poll();
    return 0;
  }});
  std::uint64_t result = 0;
  std::thread thread([&] {
    Thread::attach()->set_stop_mode(StopMode::kCooperative);
    result = run_chain(chain.data());
  });
  while (polling == nullptr) std::this_thread::yield();
  const auto update = [](const StoppedThread& stopped) {
    for (StackWalker walker(stopped); walker.next();) move_marks(walker.frame());
  };
  EXPECT_EQ(handshake(*polling, update, std::chrono::seconds(60)), StopResult::kDone);
  done = true;
  thread.join();
  EXPECT_EQ(result, sum_of_marks(functions) + count_of_marks(functions));
}

// At every instruction under `anchor`, a walk must find it with its registers and stack pointer.
struct Stepping {
  const Function* anchor = nullptr;
  bool moves = false;  // Whether it adds one to each of those registers every time.
  Address anchor_sp = 0;
  std::uint64_t steps = 0;
  std::uint64_t steps_in_kernel_code = 0;
  std::vector<Address> bad;
} stepping;

void on_step(void* system_context) {
  Context context = Context::from_signal(system_context);
  StackWalker walker = StackWalker::in_place(context, Thread::current());
  Address traced[128];
  const std::size_t traced_count = backtrace(context, Thread::current(), traced);
  const Function& anchor = *stepping.anchor;
  std::size_t count = 0;
  bool agrees = true;
  bool found = false;
  while (walker.next()) {
    const Frame& frame = walker.frame();
    agrees &= count < traced_count && traced[count] == frame.ip();
    ++count;
    if (!anchor.range().contains(frame.ip())) continue;
    found = true;
    if (stepping.anchor_sp == 0) stepping.anchor_sp = frame.sp();
    agrees &= frame.sp() == stepping.anchor_sp;
    for (const unsigned number : markable_registers()) {
      agrees &= frame.value(number) == anchor.mark(number) + (stepping.moves ? stepping.steps : 0);
      if (stepping.moves) ++*frame.location(number);
    }
  }
  ++stepping.steps;
  stepping.steps_in_kernel_code += code_of_the_kernel().contains(context.ip());
  if ((!found || !agrees || walker.end() != WalkEnd::kOutermost || count != traced_count) &&
      !has_wrong_rules(context.ip()) && stepping.bad.size() < stepping.bad.capacity()) {
    stepping.bad.push_back(context.ip());
  }
  context.apply_to_signal(system_context);
}

void step_through(std::vector<Link> chain, bool moves) {
  const ScopedAttach attached;
  const Function anchor({.saved = 5});
  stepping = {.anchor = &anchor, .moves = moves, .bad = {}};
  stepping.bad.reserve(5);
  call_at_each_step(on_step);
  chain.insert(chain.begin(), {anchor.link(), {run_chain_stepping}});
  run_chain(chain.data());
  for (const Address ip : stepping.bad) ADD_FAILURE() << place_of(ip);
}

TEST(SingleStep, GeneratedCodeOfEveryShapeWhileObjectsMove) {
  const auto functions = functions_of_every_shape();
  const Function innermost({.deed = Deed::kLoadThroughNext});
  std::vector<Link> chain = links_to(functions);
  chain.insert(chain.end(), {innermost.link(), innermost.link()});
  step_through(chain, true);
  EXPECT_GT(stepping.steps, 400);
}

TEST(SingleStep, SystemLibrariesLazyBindingAndTheVdso) {
  if (!kSystemHasTables) GTEST_SKIP() << "the system's libraries have no tables to rely on";
  const Link leaf{[](const Link*) -> std::uint64_t {
    char text[64];
    std::snprintf(text, sizeof text, "%s %ld", "now", read_coarse_clock());
    return std::strtoul(std::string(40, text[4]).c_str(), nullptr, 36);
  }};
  step_through({{with_alloca}, {through_qsort}, {through_a_stream}, leaf}, false);
  EXPECT_GT(stepping.steps, 2000);
  EXPECT_EQ(stepping.steps_in_kernel_code > 0, !code_of_the_kernel().empty());
}

TEST(SingleStep, AThrowWithCleanUps) {
  const Function catcher({.saved = 5, .frame_pointer = true, .catches = true});
  const Function cleaner({.saved = 5, .cleans_up = true});
  const Link thrower{[](const Link*) -> std::uint64_t {
    static Exception exception{Function::examine};
    return static_cast<std::uint64_t>(throw_exception(exception));
  }};
  Function::cleaned_up.reserve(1);
  step_through({catcher.link(), cleaner.link(), {with_alloca}, thrower}, false);
  EXPECT_EQ(Function::cleaned_up.size(), 1);
}

struct Walked {
  std::vector<std::string> names;  // Of the registered frames.
  WalkEnd end;
};

// Also checks that an address-only walk sees as many frames.
[[gnu::noinline]] Walked walk_here() {
  Walked walked;
  std::size_t count = 0;
  walked.end = walk_stack([&](const Frame& frame) {
    if (frame.code() != nullptr) walked.names.emplace_back(frame.code()->name);
    return ++count != 0;
  });
  Address addresses[256];
  EXPECT_EQ(backtrace(addresses), count);
  return walked;
}

using Names = std::vector<std::string>;

TEST(Walk, ALibraryLoadedInPlaceOfAnotherGetsItsOwnRules) {
  SKIP_UNDER_QEMU("does not reuse addresses");
  SKIP_WITH_MUSL("never unloads a library");
  std::vector<Address> places;
  for (const char* path : {SMALL_FRAME_LIBRARY, LARGE_FRAME_LIBRARY, SMALL_FRAME_LIBRARY}) {
    const Library library(path);
    places.push_back(library.find("call_next"));
    ASSERT_NE(places.back(), 0);
    const Link link{reinterpret_cast<ChainFunction>(places.back())};
    for (int round = 0; round < kColdAndWarm && !HasFailure(); ++round) {
      run({link, link}, compare_with_system);
    }
  }
  EXPECT_EQ(places[1], places[2]) << "the test proves nothing unless the address is reused";
}

TEST(Walk, CodeRegisteredInPlaceOfOtherCodeGetsItsOwnRules) {
  for (unsigned round = 0; round < kColdAndWarm; ++round) {
    const Function function({.local_bytes = 1024 + 16 * round}, "reborn");
    run({function.link(), function.link()}, [] {
      const Walked walked = walk_here();
      ASSERT_EQ(walked.end, WalkEnd::kOutermost);
      ASSERT_EQ(walked.names, (Names{"reborn", "reborn"}));
    });
  }
}

TEST(Walk, ReadyMadeRulesCanClaimCodeInsideAModule) {
  const auto function = reinterpret_cast<Address>(with_alloca);
  const AddressRange table = records_near(function);
  if (table.empty()) GTEST_SKIP() << "modules have no .eh_frame here";
  dwarf::Fde fde;
  ASSERT_EQ(dwarf::scan_for_fde(table, table.begin, function, fde), dwarf::Search::kFound);
  const auto expect = [](const Names& names) {
    for (int round = 0; round < kColdAndWarm; ++round) {
      run({{with_alloca}}, [&] { ASSERT_EQ(walk_here().names, names); });
    }
  };
  expect({});
  ASSERT_EQ(register_code({.range = fde.code,
                           .name = "ahead of time",
                           .eh_frame = {pointer_to<std::uint8_t>(table.begin), table.size()}}),
            CodeStatus::kOk);
  expect({"ahead of time"});
  run({{with_alloca}}, compare_with_system);
  ASSERT_TRUE(unregister_code(fde.code.begin));
  expect({});
}

TEST(Transitions, CarryAWalkAcrossCodeWithNoRules) {
  const Function outer({.saved = 5}, "outer");
  const Function caller({.saved = 5, .transition = TransitionKind::kManagedToNative}, "caller");
  const Function opaque({.saved = 5, .has_rules = false}, "opaque");
  const Function trampoline({.has_rules = false, .transition = TransitionKind::kTrampoline},
                            "stub");
  const auto expect = [](const std::vector<Link>& chain, const Names& names, WalkEnd end) {
    for (int round = 0; round < kColdAndWarm; ++round) {
      run(chain, [&] {
        const Walked walked = walk_here();
        ASSERT_EQ(walked.names, names);
        ASSERT_EQ(walked.end, end);
      });
    }
  };
  expect({outer.link(), opaque.link()}, {"opaque"}, WalkEnd::kNoRules);
  expect({outer.link(), trampoline.link()}, {"stub", "outer"}, WalkEnd::kOutermost);
  expect({caller.link(), opaque.link(), caller.link(), {with_alloca}, caller.link(), opaque.link()},
         {"opaque", "caller", "caller", "opaque", "caller"}, WalkEnd::kOutermost);

  // Whether or not the walk needed the record, the caller sees what a collector wrote.
  for (const Link between : {opaque.link(), Link{with_alloca}}) {
    const std::vector chain = {outer.link(), caller.link(), between};
    const std::uint64_t moved = run(chain, [&] {
      walk_stack([&](const Frame& frame) {
        EXPECT_EQ(frame.transition() != nullptr, caller.range().contains(frame.ip()));
        if (frame.cfa() != 0) move_marks(frame);
        return true;
      });
    });
    EXPECT_EQ(moved, run(chain, [] {}) + 2 * markable_registers().size());
  }
}

TEST(Transitions, ADebuggersInvokeHidesItsOwnFrames) {
  static Context interrupted;
  const Function outer({}, "outer");
  const Function machinery({}, "machinery");
  const Link pause{[](const Link* link) -> std::uint64_t {
    interrupted.capture();
    return run_chain(link) + 1;
  }};
  run({outer.link(), pause, machinery.link()}, [] {
    const ScopedTransition invoke(*Thread::attach(), TransitionKind::kDebuggerInvoke, interrupted);
    for (int round = 0; round < kColdAndWarm; ++round) ASSERT_EQ(walk_here().names, Names{"outer"});
  });
}

TEST(Damage, ARingOfTransitionRecordsEndsTheWalk) {
  const Function opaque({.has_rules = false});
  Thread& self = *Thread::attach();
  Transition ring{&ring, TransitionKind::kTrampoline, self.stack().end - 8, {}};
  ring.registers[cpu::kInstructionPointer] = opaque.range().end;
  ring.registers[cpu::kStackPointer] = address_of(&ring) - 64;
  for (Transition* head : {&ring, pointer_to<Transition>(self.stack().end - 8)}) {
    set_newest_transition(self, head);
    run({opaque.link()},
        [] { EXPECT_EQ(walk_stack([](const Frame&) { return true; }), WalkEnd::kNoRules); });
  }
  set_newest_transition(self, nullptr);
}

TEST(Damage, RandomStacksOfRealReturnAddressesNeverCrashAWalk) {
  std::vector<Address> returns(200);
  run({{with_realigned_stack}, {through_an_interruption}, {with_alloca}, {through_a_stream}},
      [&] { returns.resize(backtrace(returns)); });
  const std::size_t page = page_size();
  const Address guard = map_inaccessible(4 * page).begin;
  const std::span stack(pointer_to<Address>(guard + page), 2 * page / sizeof(Address));
  set_accessible(AddressRange::of(stack.data(), stack.size_bytes()), true);
  std::mt19937_64 random(5);
  const auto nearby = [&]() -> Address { return guard + random() % (4 * page) / 8 * 8; };
  const auto any_word = [&]() -> Address {
    const auto choice = random() % 16;
    return choice < 11 ? returns[random() % returns.size()] : choice < 15 ? nearby() : random();
  };
  std::size_t longest = 0;
  for (int round = 0; round < emulator::rounds(30'000); ++round) {
    if (round % 50 == 0) std::ranges::generate(stack, any_word);
    Context context;
    std::ranges::generate(context.registers, nearby);
    context.set_ip(any_word());
    context.interrupted = round % 2 == 0;
    std::vector<Address> full;
    StackWalker walker(context, nullptr);
    bool has_strayed = false;
    while (walker.next() && full.size() < 64) {
      full.push_back(walker.frame().ip());
      has_strayed |= walker.frame().sp() - guard > 4 * page;
    }
    std::vector<Address> brief(64);
    brief.resize(backtrace(context, nullptr, brief));
    // With 32 bits, a wild pointer may well lead to memory that changes between the two.
    if (sizeof(Address) == 8 || !has_strayed) {
      ASSERT_EQ(brief, full) << "round " << round;
    }
    while (walker.next()) {
    }
    longest = std::max(longest, full.size());
  }
  EXPECT_GT(longest, kSystemHasTables ? 8 : 4);  // A random frame pointer seldom leads far.
}

}  // namespace
}  // namespace stillpoint::testing
