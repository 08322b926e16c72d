// What is particular to Windows: freezing, termination, fibers, the loader, and discovery.

#include <stillpoint/report.hpp>
#include <stillpoint/workers.hpp>

#include "threads/roots_support.hpp"
#include "windows/support.hpp"

extern "C" HRESULT WINAPI SetThreadDescription(HANDLE thread, const wchar_t* description);

namespace stillpoint::test {
namespace {

using namespace windows_test;

HANDLE handle_of(const Subject& subject) { return pointer_to(subject.thread().native_handle()); }

// A thread that attaches, runs `body`, and is the caller's to end or join.
HANDLE start_attached(ThreadRef& ref, const Body& body) {
  Latch attached(1);
  HANDLE thread = start_plain_thread([&, body] {
    ref = *Thread::attach();
    attached.count_down();
    body();
  });
  attached.wait();
  return thread;
}

void sleep_forever() { Sleep(INFINITE); }

// Has GetThreadContext give a stack pointer of the test's choosing, and `flags` if it is asked.
// MinGW has those for x86 only under their WOW64_ names.
class FalseContexts {
 public:
  static inline DWORD flags;

  explicit FalseContexts(Address sp) { sp_ = sp; }

 private:
  static BOOL WINAPI get_context(HANDLE thread, CONTEXT* to) {
    const bool asked = (to->ContextFlags & WOW64_CONTEXT_EXCEPTION_REQUEST) != 0;
    const BOOL worked = GetThreadContext(thread, to);
    Context context = Context::from_signal(to);
    context.set_sp(sp_);
    context.apply_to_signal(to);
    if (asked) to->ContextFlags |= flags;
    return worked;
  }

  static inline Address sp_;
  Replacement replacement_{"GetThreadContext", get_context};
};

TEST(Freeze, IsRetriedWhileEitherCallFails) {
  static int suspensions;
  static int contexts;
  const Subject subject;
  const Replacement suspend_fails(
      "SuspendThread", +[](HANDLE thread) WINAPI -> DWORD {
        return ++suspensions <= 5 ? static_cast<DWORD>(-1) : SuspendThread(thread);
      });
  const Replacement context_fails(
      "GetThreadContext", +[](HANDLE thread, CONTEXT* to) WINAPI {
        return ++contexts <= 5 ? FALSE : GetThreadContext(thread, to);
      });
  {
    const StoppedWorld world(kPatient);
    ASSERT_TRUE(world) << world.failure();
    EXPECT_TRUE(subject.stands_still());
  }
  EXPECT_EQ(suspensions, 11);
  subject.await_progress();  // Each suspension without a context was undone.
}

TEST(Freeze, ThatNeverWorksIsReportedAndReleasesTheRest) {
  static HANDLE stubborn;
  static int tries;
  const Subject willing;
  const Subject subject(&Subject::idle);
  stubborn = handle_of(subject);
  const Replacement fails(
      "SuspendThread", +[](HANDLE thread) WINAPI -> DWORD {
        tries += thread == stubborn;
        return thread == stubborn ? static_cast<DWORD>(-1) : SuspendThread(thread);
      });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "keeps failing", StoppedWorld(100ms).failure());
  EXPECT_LT(tries, 500) << "it backs off";
  willing.await_progress();
}

TEST(Freeze, LeavesAnothersSuspensionAndTheLastErrorAlone) {
  const Subject subject;
  ASSERT_EQ(SuspendThread(handle_of(subject)), 0U);
  SetLastError(77);
  const bool stopped = static_cast<bool>(StoppedWorld(kPatient));
  EXPECT_EQ(GetLastError(), 77U);
  EXPECT_TRUE(stopped);
  EXPECT_EQ(ResumeThread(handle_of(subject)), 1U);
}

TEST(Freeze, NeedsNoLockThatAFrozenThreadHolds) {
  WorkerTeam team;
  ASSERT_EQ(team.start(1, "helper"), 1U);
  std::atomic<int> phase = 0;
  ThreadRef ref;
  HANDLE holder = start_attached(ref, [&] {
    inside_dll_main([&] {
      while (phase == 0) Sleep(1);
      HeapLock(GetProcessHeap());
      phase = 2;
      while (phase == 2) Sleep(1);
      HeapUnlock(GetProcessHeap());
    });
  });
  std::atomic<int> done = 0;
  for (phase = 1; phase == 1;) Sleep(1);
  with_pinned_modules([&](const PinnedModules& modules) {
    const StoppedWorld world(kPatient);
    modules.for_each_data_segment([&](const DataSegment&) { done |= 1; });
    world.visit_roots({[&](AddressRange) { done |= 2; }, [](Address) { return AddressRange{}; }});
    team.run_on_all(1, [&](unsigned index) { done |= 4 << index; });
    ref.get()->name();
    write_error("\n");
  });
  phase = 3;
  join(holder);
  team.join();
  EXPECT_EQ(done, 15);
}

TEST(Helpers, WaitForTheLoaderNeitherToStartNorToBeJoined) {
  WorkerTeam team;
  inside_dll_main([&] {
    const std::size_t before = thread_ids().size();
    EXPECT_EQ(team.start(1, "helper"), 0U);
    EXPECT_LE(thread_ids().size(), before);
  });
  ASSERT_EQ(team.start(1, "helper"), 1U);
  {
    const Subject in_loader([](Subject& self) { inside_dll_main([&] { self.idle(); }); });
    EXPECT_EQ(team.start(2, "helper"), 1U);
    team.join();
  }
  eventually([&] { return team.start(2, "helper") == 2; });
  team.join();
}

TEST(Freeze, StaleContextMeansTheWholeStack) {
  std::atomic<Address> frame;
  const Subject subject([&](Subject& self) {
    std::function<void(int)> descend = [&](int depth) {
      depth == 0 ? self.idle() : deeper(frame, [&] { descend(depth - 1); });
    };
    descend(40);
  });
  const FalseContexts stale(subject.thread().stack().end - 256);
  DWORD& flags = FalseContexts::flags;
  flags = WOW64_CONTEXT_EXCEPTION_REPORTING;
  EXPECT_FALSE(Roots().cover(frame)) << "a context from user code is believed";
  if (sizeof(Address) == 8) GTEST_SKIP() << "only WoW64 has stale contexts";
  for (const DWORD inside : {WOW64_CONTEXT_EXCEPTION_ACTIVE, WOW64_CONTEXT_SERVICE_ACTIVE}) {
    flags = WOW64_CONTEXT_EXCEPTION_REPORTING | inside;
    EXPECT_TRUE(Roots().cover(frame));
    handshake(subject.ref(), [](const StoppedThread& at) { EXPECT_FALSE(at.set_context({})); });
  }
}

TEST(Freeze, StackPointerOutOfRangeMeansTheWholeStackButNotItsGuard) {
  std::atomic<Address> frame;
  const Subject subject([&](Subject& self) { deeper(frame, [&] { self.idle(); }); });
  const Address lowest = subject.thread().stack().begin;
  for (const Address sp : {Address{0}, lowest + 64, ~Address{15}}) {
    const FalseContexts wrong(sp);
    const Roots roots;
    EXPECT_TRUE(roots.cover(frame)) << sp;
    EXPECT_FALSE(roots.cover(lowest + page_size())) << sp;
  }
}

TEST(Ending, ATerminatedThreadIsDroppedWhateverItsState) {
  static int lost;
  set_runtime_hooks({.on_lost = [](Thread&) { ++lost; }});
  const Body running = [] {
    for (;;) cpu_relax();
  };
  const Body blocking = [] { run_blocking(sleep_forever); };
  const Body polling = [] {
    Thread::current()->set_stop_mode(StopMode::kCooperative);
    for (;;) Thread::current()->poll();
  };
  for (const Body& body : {running, blocking, polling, Body(sleep_forever)}) {
    for (const bool suspended : {false, true}) {
      ThreadRef ref;
      HANDLE thread = start_attached(ref, body);
      sleep_at_least(5ms);
      if (suspended) {
        ASSERT_EQ(suspend(ref, kPatient), StopResult::kDone);
      }
      TerminateThread(thread, 1);
      join(thread);
      EXPECT_EQ(Roots().bytes(), 0U);
      EXPECT_FALSE(ref.alive());
    }
  }
  EXPECT_EQ(lost, 8);
}

TEST(Ending, AThreadStaysAttachedThroughItsDestructorsHoweverItEnds) {
  static std::atomic<int> attached_in_destructor;
  static std::atomic<int> lost;
  struct Witness {
    ~Witness() { attached_in_destructor += Thread::current() != nullptr; }
  };
  set_runtime_hooks({.on_lost = [](Thread& thread) { lost += thread.ended_normally(); }});
  const auto start = [](void* ending) -> void* {
    static thread_local const Witness at_exit;
    if (address_of(ending) == 1) run_blocking([] { exit_thread(&lost); });
    if (address_of(ending) == 2) run_blocking([] { ExitThread(0); });
    return &attached_in_destructor;
  };
  DWORD flags = 0;
  void* const results[] = {&attached_in_destructor, &lost, nullptr};
  for (Address ending = 0; ending < 3; ++ending) {
    NativeHandle handle;
    void* result;
    ASSERT_EQ(create_thread(&handle, nullptr, start, pointer_to(ending)), 0);
    ASSERT_EQ(join_thread(handle, &result), 0);
    EXPECT_EQ(result, results[ending]);
    EXPECT_FALSE(GetHandleInformation(pointer_to(handle), &flags)) << "it is closed";
    EXPECT_EQ(join_thread(handle, &result), ERROR_INVALID_HANDLE);
  }
  EXPECT_EQ(attached_in_destructor, 3);
  EXPECT_EQ(lost, 3);
  EXPECT_EQ(attached_count(), 0);
}

TEST(Ending, TakesNoLockUnderTheLoaders) {
  Latch leave(1);
  ThreadRef ref;
  HANDLE thread = start_attached(ref, [&] { leave.wait(); });
  list_threads([&](Thread&) {
    leave.count_down();
    join(thread);
  });
  EXPECT_EQ(attached_count(), 0);
}

TEST(Registry, KnowsTheSystemsNameInUtf8) {
  const Subject subject([](Subject& self) {
    SetThreadDescription(GetCurrentThread(), L"caf\u00e9\n");
    self.idle();
  });
  EXPECT_STREQ(subject.thread().name().data(), "caf\xc3\xa9\n");
}

TEST(Roots, SystemFiberAndTheStackBehindIt) {
  expect_found(2, [](const Body& body) {
    holding(1, [&] { on_system_fiber([&](void*) { holding(2, body); }); });
  });
}

// SwitchToFiber changes the thread's bounds and its stack pointer one after the other.
TEST(Roots, SystemFiberThatTheStackPointerIsNotIn) {
  std::atomic<Address> frame;
  const Subject subject(
      [&](Subject& self) { on_system_fiber([&](void*) { deeper(frame, [&] { self.idle(); }); }); });
  const FalseContexts switching(subject.thread().stack().end - 256);
  EXPECT_TRUE(Roots().cover(frame));
}

TEST(Roots, ThreadThatAttachedOnAFiberThatIsGone) {
  const Subject subject([](Subject& self) {
    Thread::detach();
    on_system_fiber([](void*) { Thread::attach(); });
    holding(1, [&] { self.idle(); });
  });
  EXPECT_TRUE(Roots().hold(1));
}

TEST(Roots, RegisteredSystemFiberParkedOrNot) {
  Thread::attach();
  Fiber fiber;
  std::atomic<Address> frame;
  static void* home = ConvertThreadToFiber(nullptr);
  Body body = [&] {
    ULONG_PTR low = 0;
    ULONG_PTR high = 0;
    GetCurrentThreadStackLimits(&low, &high);
    EXPECT_TRUE(fiber.register_stack({low, high}));
    deeper(frame, [&] {
      fiber.park([] { SwitchToFiber(home); });
      SwitchToFiber(home);
    });
  };
  void* system_fiber = CreateFiber(0, [](void* it) WINAPI { (*static_cast<Body*>(it))(); }, &body);
  SwitchToFiber(system_fiber);
  EXPECT_TRUE(Roots().cover(frame));
  EXPECT_FALSE(Roots().cover(frame - 2048));
  SwitchToFiber(system_fiber);
  EXPECT_TRUE(Roots().cover(frame - 2048));
}

#ifdef _WIN64
TEST(Roots, PreservedVectorRegisterAcrossABlockingRegion) {
  const Subject subject([](Subject& self) {
    register Address held asm("xmm15") = token(1);
    asm volatile("" : "+x"(held));
    run_blocking([&] { self.idle(); });
    asm volatile("" : : "x"(held));
  });
  EXPECT_TRUE(Roots().hold(1));
}
#endif

TEST(Modules, ComeAndGoAndUnloadingWaitsForThePin) {
  const auto is_listed = [] {
    bool found = false;
    with_pinned_modules([&](const PinnedModules& pinned) {
      pinned.for_each_data_segment([&](const DataSegment& segment) {
        found |= std::string_view(segment.module_path).ends_with("\\windows_hook.dll");
      });
    });
    return found;
  };
  EXPECT_FALSE(is_listed());
  HANDLE unloader = nullptr;
  with_pinned_modules([&](const PinnedModules&) {
    HMODULE library = nullptr;
    join(start_plain_thread([&] { library = LoadLibraryW(L"windows_hook.dll"); }));
    unloader = start_plain_thread([library] { FreeLibrary(library); });
    EXPECT_EQ(WaitForSingleObject(unloader, 100), DWORD{WAIT_TIMEOUT});
    EXPECT_TRUE(is_listed());
  });
  join(unloader);
  EXPECT_FALSE(is_listed());
}

TEST(Modules, ProtectedPagesOfStaticDataAreLeftOut) {
  alignas(4096) static char pages[3][4096];
  DWORD before = 0;
  ASSERT_TRUE(VirtualProtect(pages[1], sizeof pages[1], PAGE_READWRITE | PAGE_GUARD, &before));
  std::vector<int> listed(3);
  with_pinned_modules([&](const PinnedModules& pinned) {
    pinned.for_each_data_segment([&](const DataSegment& segment) {
      for (int page = 0; page < 3; ++page) {
        listed[page] += segment.range.contains(address_of(pages[page]));
      }
    });
  });
  EXPECT_EQ(listed, (std::vector{1, 0, 1}));
}

TEST(Discovery, AttachesForeignThreadsButNotHelpers) {
  WorkerTeam team;
  ASSERT_EQ(team.start(1, "helper"), 1U);
  Latch started(1);
  Latch discovered(1);
  Thread* own_view = nullptr;
  HANDLE foreign = start_plain_thread([&] {
    holding(1, [&] { started.count_down(), discovered.wait(); });
    own_view = Thread::current();
  });
  started.wait();
  EXPECT_EQ(discover_threads(), 1U);
  EXPECT_EQ(discover_threads(), 0U);
  EXPECT_TRUE(Roots().hold(1));
  Thread* found = find_thread_by_native_id(GetThreadId(foreign)).get();
  discovered.count_down();
  join(foreign);
  EXPECT_EQ(own_view, found);
  EXPECT_EQ(attached_count(), 0);
  team.join();
}

// The caller is not attached, so nothing that it holds is a root.
TEST(Discovery, AtEveryStopFindsAThreadThatHasNotBegun) {
  ASSERT_TRUE(discover_threads_at_every_stop());
  const auto start = [](void*) WINAPI -> DWORD { return 0; };
  HANDLE thread = CreateThread(nullptr, 0, start, pointer_to(token(1)), CREATE_SUSPENDED, nullptr);
  EXPECT_TRUE(Roots().hold(1));
  ResumeThread(thread);
  join(thread);
  EXPECT_FALSE(Roots().hold(1));
}

TEST(Discovery, AThreadThatStartsDuringAStopWaitsForItsEnd) {
  ASSERT_TRUE(discover_threads_at_every_stop());
  std::atomic<bool> ran = false;
  HANDLE thread = nullptr;
  {
    const StoppedWorld world(kPatient);
    thread = start_plain_thread([&] { ran = true; });
    Sleep(100);
    EXPECT_FALSE(ran);
  }
  join(thread);
  EXPECT_TRUE(ran);
}

TEST(Discovery, NoThreadRunsDuringAStopWhileOthersKeepCreatingThem) {
  ASSERT_TRUE(discover_threads_at_every_stop());
  static std::atomic<int> steps;
  static std::atomic<int> stops;
  static std::atomic<bool> quit;
  static constexpr auto kBreed = [](const Body& life) {
    while (!quit) join(start_plain_thread(life));
  };
  static std::atomic<int> lives;
  const Body brief = [] { ++steps, ++lives; };
  const Body through_a_stop = [] {
    for (const int born = stops; stops <= born + 1 && !quit;) ++steps, SwitchToThread();
  };
  HANDLE breeders[] = {start_plain_thread([&] { kBreed(brief); }),
                       start_plain_thread([&] { kBreed(through_a_stop); })};
  for (; stops < 100 || lives < 100; ++stops, Sleep(1)) {
    bool still = false;
    if (const StoppedWorld world(kPatient); world) {
      const int before = steps;
      world.visit_roots({[](AddressRange) {}, [](Address) { return AddressRange{}; }});
      Sleep(1);
      still = steps == before;
    }
    ASSERT_TRUE(still);
  }
  quit = true;
  for (HANDLE breeder : breeders) join(breeder);
}

}  // namespace
}  // namespace stillpoint::test
