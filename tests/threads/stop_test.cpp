#include <stillpoint/modules.hpp>

#include <algorithm>
#include <csetjmp>
#include <deque>
#include <vector>

#include "threads/support.hpp"

namespace stillpoint::test {
namespace {

int count_events(EventKind kind) {
  std::vector<Event> events(kEventLogCapacity);
  events.resize(read_events(events));
  return static_cast<int>(std::ranges::count(events, kind, &Event::kind));
}

TEST(Stop, PreemptsAThreadThatNeverPolls) { expect_stops(Subject()); }

TEST(Stop, CooperativeThreadParksAtAPoll) {
  expect_stops(Subject(&Subject::poll, StopMode::kCooperative));
}

TEST(Stop, HybridThreadStopsWhetherOrNotItPolls) {
  expect_stops(Subject(&Subject::poll, StopMode::kHybrid));
  expect_stops(Subject(&Subject::spin, StopMode::kHybrid));
}

TEST(Stop, StallNamesTheThreadAndReleasesTheRest) {
  const Subject willing;
  const Subject stubborn(&Subject::idle, StopMode::kCooperative);
  stubborn.thread().set_name("stubborn");
  const StoppedWorld world(500ms);
  ASSERT_FALSE(world);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "\"stubborn\") is still running: it is cooperative",
                      world.failure());
  EXPECT_GE(count_events(EventKind::kStall), 1);
  willing.await_progress();
  EXPECT_EQ(handshake_all([](const StoppedThread&) {}, kPatient), 1U);  // Known, so it is quick.
}

TEST(Stop, BackToBackStopsStarveNobody) {
  const Subject runner;
  const Subject waker([](Subject& self) {
    while (self.step()) run_blocking([] {});
  });
  while (runner.steps() < 2'000'000 || waker.steps() < 200'000) ASSERT_TRUE(StoppedWorld(kPatient));
}

TEST(Stop, CallbacksBracketTheStopOnTheThreadItself) {
  static std::atomic<int> suspended;
  static std::atomic<int> resumed;
  set_suspension_callbacks(
      {[](Thread& thread, const Context&) { suspended += &thread == Thread::current(); },
       [](Thread&) { ++resumed; }});
  // One that is frozen from outside runs no code.
  const Subject subject(&Subject::poll,
                        kOnWindows ? StopMode::kCooperative : StopMode::kPreemptive);
  {
    const StoppedWorld world(kPatient);
    EXPECT_EQ(suspended, 1);
    EXPECT_EQ(resumed, 0);
  }
  subject.await_progress();
  EXPECT_EQ(resumed, 1);
}

TEST(Blocking, IsNeitherSignalledNorWaitedForAndCannotBeLeft) {
  std::atomic<bool> leave = false;
  std::atomic<bool> left = false;
  const Subject subject([&](Subject& self) {
    run_blocking([&] {
      while (self.step() && !leave) EXPECT_EQ(usleep(100), 0);
    });
    left = true;
    self.idle();
  });
  {
    const StoppedWorld world(kPatient);
    ASSERT_TRUE(world);
    subject.await_progress();
    leave = true;
    sleep_at_least(10ms);
    EXPECT_FALSE(left);
  }
  eventually([&] { return left.load(); });
  expect_stops(subject);
}

TEST(Blocking, ExceptionsUnwindNestedRegions) {
  const Thread& self = *Thread::attach();
  const auto thrower = [] { run_active([] { run_blocking([] { throw 1; }); }); };
  run_blocking([&] {
    EXPECT_THROW(thrower(), int);
    EXPECT_EQ(self.state(), ThreadState::kBlocking);
  });
  EXPECT_THROW(run_blocking(thrower), int);
  EXPECT_EQ(self.state(), ThreadState::kRunning);
}

TEST(Blocking, LongjmpLeavesTheRegionsThatItCrosses) {
  static std::jmp_buf target;
  const Thread& self = *Thread::attach();
  const auto state_after = [&](void (*jump)()) {
    if (setjmp(target) == 0) jump();  // NOLINT(cert-err52-cpp)
    return self.state();
  };
  static constexpr auto kJump = [] { std::longjmp(target, 1); };  // NOLINT(cert-err52-cpp)
  EXPECT_EQ(state_after([] { run_blocking(kJump); }), ThreadState::kRunning);
  run_blocking([&] {
    EXPECT_EQ(state_after([] { run_active(kJump); }), ThreadState::kBlocking);
    EXPECT_EQ(state_after([] { run_active([] { run_blocking(kJump); }); }), ThreadState::kBlocking);
  });
  EXPECT_EQ(self.state(), ThreadState::kRunning);
  // An exception must leave no guard behind for the next jump to find.
  EXPECT_THROW(run_blocking([] { throw 1; }), int);
  EXPECT_EQ(state_after([] { run_blocking(kJump); }), ThreadState::kRunning);
}

TEST(Blocking, ThreadSuspendedWhileWaitingForALockDoesNotKeepIt) {
  Mutex mutex;
  mutex.lock();
  const Subject subject(
      [&](Subject& self) {
        self.step();
        lock_blocking(mutex);
        mutex.unlock();
      },
      StopMode::kCooperative);
  ASSERT_EQ(suspend(subject.ref(), kPatient), StopResult::kDone);
  mutex.unlock();
  sleep_at_least(5ms);
  {
    const ScopedLock again(mutex);
  }
  EXPECT_EQ(resume(subject.ref()), StopResult::kDone);
}

TEST(Blocking, CooperativeThreadWaitsForTheLoaderInARegion) {
  std::atomic<bool> go = false;
  const auto pin_later = [&](Subject& self) {
    self.step();
    eventually([&] { return go.load(); });
    with_pinned_modules(
        [](const PinnedModules&) { EXPECT_EQ(Thread::current()->state(), ThreadState::kRunning); });
  };
  const Subject subject(pin_later, StopMode::kCooperative);
  with_pinned_modules([&](const PinnedModules&) {
    go = true;
    EXPECT_TRUE(StoppedWorld(kPatient));
  });
}

TEST(Critical, FlagPutsOffAStopAndOneThatStaysIsReported) {
  std::atomic<bool> leave = false;
  const Subject subject([&](Subject& self) {
    {
      const CriticalRegion outer(*Thread::current());
      while (self.step() && !leave) const CriticalRegion inner(*Thread::current());
    }
    self.spin();
  });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "critical region", StoppedWorld(20ms).failure());
  leave = true;
  eventually([] { return static_cast<bool>(StoppedWorld(kPatient)); });
}

#ifdef _WIN32
// The linker orders the parts of a section by what follows the dollar sign.
[[gnu::section(".text$critical1")]] void __start_critical_text() { __asm__ volatile("nop"); }
[[gnu::section(".text$critical3")]] void __stop_critical_text() { __asm__ volatile(""); }
#define CRITICAL_TEXT ".text$critical2"
#else
// The linker marks both ends of a section whose name is an identifier.
extern "C" const char __start_critical_text[], __stop_critical_text[];
#define CRITICAL_TEXT "critical_text"
#endif

[[gnu::section(CRITICAL_TEXT), gnu::noinline]] void critical_loop() {
  for (int turn = 0; turn < 2000; ++turn) __asm__ volatile("");
}

TEST(Critical, ThreadIsNeverHeldInsideRegisteredCode) {
  NEEDS_REAL_SIGNALS();
  const AddressRange code{reinterpret_cast<Address>(__start_critical_text),
                          reinterpret_cast<Address>(__stop_critical_text)};
  ASSERT_TRUE(add_critical_code(code));
  EXPECT_FALSE(add_critical_code({code.begin - 8, code.begin + 1}));
  const Subject subject([](Subject& self) {
    while (self.step()) {
      critical_loop();
      for (int turn = 0; turn < 500; ++turn) __asm__ volatile("");
    }
  });
  const auto is_held_inside = [&] {
    bool inside = false;
    subject.await_progress();
    const auto look = [&](const StoppedThread& at) { inside = code.contains(at.context().ip()); };
    EXPECT_EQ(handshake(subject.ref(), look, kPatient), StopResult::kDone);
    return inside;
  };
  while (count_events(EventKind::kRetry) < 50) ASSERT_FALSE(is_held_inside());
  remove_critical_code(code);
  eventually(is_held_inside);
}

TEST(Suspend, CountsAndOutlastsAStop) {
  const Subject subject;
  const Subject bystander(&Subject::idle);
  EXPECT_EQ(resume(subject.ref()), StopResult::kRefused);
  ASSERT_EQ(suspend(subject.ref(), kPatient), StopResult::kDone);
  ASSERT_EQ(suspend(subject.ref(), kPatient), StopResult::kDone);
  EXPECT_EQ(suspend_count(subject.ref()), 2U);
  EXPECT_TRUE(StoppedWorld(kPatient));
  resume(subject.ref());
  bystander.await_progress();
  EXPECT_TRUE(subject.stands_still());
  {
    const StoppedWorld world(kPatient);
    EXPECT_EQ(resume(subject.ref()), StopResult::kDone);
    EXPECT_TRUE(subject.stands_still());
  }
  subject.await_progress();
}

TEST(Suspend, ReachesAThreadThatWasJustCreated) {
  static std::atomic<bool> quit;
  const auto start = [](void*) -> void* {
    run_blocking([] { eventually([] { return quit.load(); }); });
    return nullptr;
  };
  for (int round = 0; round < 50; ++round) {
    quit = false;
    NativeHandle handle;
    ASSERT_EQ(create_thread(&handle, nullptr, start, nullptr), 0);
    await_thread_start(handle);
    const ThreadRef thread = find_thread_by_handle(handle);
    EXPECT_EQ(suspend(thread, kPatient), StopResult::kDone);
    resume(thread);
    quit = true;
    ASSERT_EQ(join_thread(handle, nullptr), 0);
    await_thread_start(handle);
  }
}

TEST(Suspend, ThreadCanSuspendItself) {
  const Subject subject([](Subject& self) {
    self.step();
    EXPECT_EQ(suspend(*Thread::current()), StopResult::kDone);
    self.spin();
  });
  eventually([&] { return suspend_count(subject.ref()) == 1; });
  EXPECT_TRUE(StoppedWorld(kPatient));
  EXPECT_TRUE(subject.stands_still());
  resume(subject.ref());
  eventually([&] { return subject.steps() > 1; });
}

TEST(Handshake, HoldsOneThreadAtATime) {
  Thread::attach();
  std::deque<Subject> subjects;
  subjects.emplace_back(&Subject::idle);
  subjects.emplace_back(&Subject::idle);
  int visited = 0;
  const auto visit = [&](const StoppedThread& stopped) {
    ++visited;
    EXPECT_TRUE(kUnderTsan || stopped.thread().stack().contains(stopped.context().sp()));
    for (const Subject& subject : subjects) {
      if (&subject.thread() != &stopped.thread()) subject.await_progress();
    }
  };
  EXPECT_EQ(handshake_all(visit, kPatient), 0U);
  EXPECT_EQ(visited, 3);
  subjects[0].finish();
  EXPECT_EQ(handshake(subjects[0].ref(), visit), StopResult::kGone);
}

TEST(Handshake, CanRedirectAThread) {
  NEEDS_REAL_SIGNALS();
  static std::atomic<bool> arrived;
  static std::atomic<Thread*> looping;
  std::thread([] {
    looping = Thread::attach();
    for (;;) __asm__ volatile("");
  }).detach();
  eventually([] { return looping != nullptr; });
  void (*const elsewhere)() = [] {
    arrived = true;
    for (;;) nap();
  };
  const auto redirect = [&](const StoppedThread& stopped) {
    Context context = stopped.context();
    context.set_ip(reinterpret_cast<Address>(elsewhere));
    // On PowerPC and MIPS a function expects its own address in one of these.
    for (const unsigned number : {12, 25}) {
      if (number < cpu::kRegisterCount) context.set(number, context.ip());
    }
    context.set_sp(align_down(context.stack_top(), 16) - sizeof(Address));
    EXPECT_TRUE(stopped.set_context(context));
  };
  ASSERT_EQ(handshake(*looping, redirect, kPatient), StopResult::kDone);
  eventually([] { return arrived.load(); });
}

TEST(EventLog, KeepsTheLatestEventsInOrder) {
  const Subject subject(&Subject::poll, StopMode::kCooperative);
  std::vector<Event> events(2 * kEventLogCapacity);
  ASSERT_TRUE(StoppedWorld(kPatient));
  subject.await_progress();
  ASSERT_EQ(read_events(events), 2U);
  EXPECT_EQ(events[0].kind, EventKind::kSuspend);
  EXPECT_EQ(events[1].kind, EventKind::kResume);
  EXPECT_EQ(events[1].thread_id, subject.thread().id());
  EXPECT_LE(events[0].time_ns, events[1].time_ns);
  EXPECT_NE(events[0].address, 0U);

  std::deque<Subject> crowd;
  for (int index = 0; index < 64; ++index) crowd.emplace_back(&Subject::idle);
  while (read_events(events, kEventLogCapacity + 100) == 0) ASSERT_TRUE(StoppedWorld(kPatient));
  crowd.clear();
  subject.await_progress();
  const std::size_t count = read_events(events);
  EXPECT_LE(count, kEventLogCapacity);
  EXPECT_GT(events[0].sequence, 100U);
  EXPECT_TRUE(std::ranges::is_sorted(std::span(events).first(count), {}, &Event::sequence));
}

}  // namespace
}  // namespace stillpoint::test
