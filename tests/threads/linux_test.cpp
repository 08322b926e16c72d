// What is particular to Linux: signals, cancellation, fork, and the stacks that libc makes.

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <latch>
#include <mutex>
#include <string>

#include "libc.hpp"
#include "threads/linux_support.hpp"
#include "threads/roots_support.hpp"

namespace stillpoint::test {
namespace {

bool stops_with_only_the_caller() {
  bool stopped = false;
  with_pinned_modules([&](const PinnedModules&) { stopped = static_cast<bool>(StoppedWorld()); });
  return stopped && attached_count() == 1 &&
         Thread::current()->native_id() == static_cast<NativeId>(getpid());
}

TEST(Registry, DetachesHoweverAThreadEndsAndAfterOtherDestructors) {
  static std::atomic<int> detached;
  static std::atomic<int> attached_in_destructor;
  static pthread_key_t key;
  set_runtime_hooks(
      {.on_detach = [](Thread& thread) { detached += &thread == Thread::current(); }});
  const ScopedAttach attach;
  pthread_key_create(&key, [](void*) { attached_in_destructor += Thread::current() != nullptr; });

  enum Ending : long { kReturn, kExit, kCancel };
  const auto start = [](void* ending) -> void* {
    pthread_setspecific(key, &key);
    if (address_of(ending) == kExit) run_blocking([] { exit_thread(&key); });
    if (address_of(ending) == kCancel) {
      pthread_cancel(pthread_self());
      run_blocking([] { pthread_testcancel(); });
    }
    return &detached;
  };
  void* const results[] = {&detached, &key, PTHREAD_CANCELED};
  for (const Ending ending : {kReturn, kExit, kCancel}) {
    NativeHandle handle;
    void* result;
    ASSERT_EQ(create_thread(&handle, nullptr, start, pointer_to(ending)), 0);
    ASSERT_EQ(join_thread(handle, &result), 0);
    EXPECT_EQ(result, results[ending]);
  }
  EXPECT_EQ(detached, 3);
  EXPECT_EQ(attached_in_destructor, 3);
  EXPECT_EQ(attached_count(), 1);
}

TEST(Registry, DropsAThreadThatExitedByARawCall) {
  NEEDS_REAL_SIGNALS();
  static std::atomic<int> lost;
  set_runtime_hooks({.on_lost = [](Thread&) { ++lost; }});
  pthread_t thread;
  static std::atomic<pid_t> id;
  const auto start = [](void*) -> void* {
    id = static_cast<pid_t>(Thread::attach()->native_id());
    return pointer_to(syscall(SYS_exit, 0));
  };
  pthread_create(&thread, nullptr, start, nullptr);
  // musl could not join it.
  eventually([] { return id != 0 && syscall(SYS_tgkill, getpid(), id.load(), 0) != 0; });
  EXPECT_TRUE(StoppedWorld(kPatient));
  EXPECT_EQ(lost, 1);
  EXPECT_EQ(attached_count(), 0);
}

TEST(Registry, DiscoversForeignThreadsButNotMaskedOnes) {
  NEEDS_REAL_SIGNALS();
  std::latch started(2);
  std::atomic<bool> quit = false;
  std::atomic<Address> frame = 0;
  std::thread plain([&] {
    frame = address_of(__builtin_frame_address(0));
    started.count_down();
    eventually([&] { return quit.load(); });
  });
  std::thread masked([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    started.count_down();
    eventually([&] { return quit.load(); });
  });
  started.wait();
  EXPECT_EQ(discover_threads(), 1U);
  EXPECT_EQ(discover_threads(), 0U);
  const ThreadRef found = find_thread_by_handle(plain.native_handle());
  const auto look = [&](const StoppedThread& at) {
    EXPECT_TRUE(at.thread().stack().contains(frame));
  };
  EXPECT_EQ(handshake(found, look, kPatient), StopResult::kDone);
  quit = true;
  plain.join();
  masked.join();
  EXPECT_FALSE(found.alive());
}

TEST(Fork, ChildHasOneThreadAndFreeLocksWhateverTheOthersWereDoing) {
  static std::string order;
  set_runtime_hooks({.before_fork = [] { order += 'b'; },
                     .after_fork_in_parent = [] { order += 'p'; },
                     .after_fork_in_child = [] { order += 'c'; }});
  const Subject stopper([](Subject& self) {
    while (self.step()) {
      with_pinned_modules([](const PinnedModules&) { EXPECT_TRUE(StoppedWorld(kPatient)); });
      nap();
    }
  });
  const Subject walker([](Subject& self) {
    while (self.step()) {
      run_blocking([] {
        dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return nap(), 1; }, nullptr);
      });
      nap();
    }
  });
  const Subject forker([](Subject& self) {
    for (int round = 0; round < 20; ++round) {
      order.clear();
      EXPECT_TRUE(
          passes_in_child(fork, [] { return order == "bc" && stops_with_only_the_caller(); }));
      EXPECT_EQ(order, "bp");
    }
    self.step();
  });
}

TEST(Fork, AnEarlierHandlerMayWaitForAThreadThatLoadsALibrary) {
  static std::mutex mutex;
  static std::atomic<bool> forking;
  const auto unlock = [] { mutex.unlock(); };
  pthread_atfork([] { forking = true, mutex.lock(); }, unlock, unlock);
  const Subject loader([](Subject& self) {
    const std::lock_guard lock(mutex);
    self.step();
    eventually([] { return forking.load(); });
    EXPECT_NE(dlopen(STILLPOINT_TLS_MODULE, RTLD_NOW), nullptr);
  });
  Thread::attach();
  EXPECT_TRUE(passes_in_child(fork, stops_with_only_the_caller));
}

TEST(Fork, UnderThePinLeavesItToTheChild) {
  Thread::attach();
  pid_t child = 0;
  with_pinned_modules([&](const PinnedModules&) { child = fork(); });
  if (child == 0) _exit(stops_with_only_the_caller() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// A thread stands in for dlclose: it unmaps a module under the loader's lock, and stays there.
TEST(Fork, ChildLeavesOutAModuleThatWasHalfClosed) {
  if (kIsMusl) GTEST_SKIP() << "musl closes no module";
  NEEDS_REAL_SIGNALS();
  const auto forks_meanwhile = [] {
    Thread::attach();
    void* module = dlopen(STILLPOINT_TLS_MODULE, RTLD_NOW);
    const Address code = address_of(dlsym(module, "last_thread_local_word"));
    const AddressRange image = find_module(code).value_or(ModuleInfo{}).range;
    passes_in_child(fork, [] { return true; });  // The first fork waits for the lock, to find it.
    const Subject closer([&](Subject& self) {
      with_pinned_modules([&](const PinnedModules&) {
        munmap(pointer_to(image.begin), image.size());
        self.idle();
      });
    });
    return !image.empty() && passes_in_child(fork, [] {
      bool readable = true;
      with_pinned_modules([&](const PinnedModules& modules) {
        modules.for_each_data_segment(
            [&](const DataSegment& data) { readable = readable && can_read(data.range); });
      });
      return readable;
    });
  };
  EXPECT_TRUE(passes_in_child(fork, forks_meanwhile));
}

TEST(Fork, ChildOfARawForkNotices) {
  NEEDS_REAL_SIGNALS();
  Thread::attach();
  const Subject other(&Subject::idle);
  EXPECT_TRUE(passes_in_child(_Fork, stops_with_only_the_caller));
}

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

void mask_everything_raw() {
  const std::uint64_t everything = ~std::uint64_t{0};
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &everything, nullptr, sizeof everything);
}

TEST(Stop, CooperativeThreadNeedsNoSignal) {
  const Subject subject(&Subject::poll, StopMode::kCooperative);
  expect_stops(subject);
  signal(stop_signal(), SIG_DFL);  // A signal would now be fatal.
  expect_stops(subject);
}

TEST(Stop, ReachesAThreadThatBlocksEverySignalAndSetuidStillWorks) {
  NEEDS_REAL_SIGNALS();
  const Subject subject([](Subject& self) {
    const sigset_t all = all_signals();
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    self.spin();
  });
  expect_stops(subject);
  EXPECT_EQ(setuid(getuid()), 0);
}

TEST(Stop, ReachesAThreadThatWaitsForEverySignal) {
  NEEDS_REAL_SIGNALS();
  const Subject subject([](Subject& self) {
    const sigset_t all = all_signals();
    const timespec moment{0, 200'000};
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    while (self.step()) sigtimedwait(&all, nullptr, &moment);
  });
  expect_stops(subject);
}

TEST(Stop, FreezesAThreadWithARawMaskOrSaysWhyNot) {
  SKIP_UNDER_QEMU("has no ptrace");
  NEEDS_REAL_SIGNALS();
  const Subject subject([](Subject& self) {
    mask_everything_raw();
    self.idle();
  });
  if (const StoppedWorld world; !world) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "ptrace is not allowed", world.failure());
    GTEST_SKIP() << world.failure();
  }
  expect_stops(subject, ThreadState::kFrozen);
  ASSERT_EQ(suspend(subject.ref(), kPatient), StopResult::kDone);
  handshake(subject.ref(), [&](const StoppedThread& stopped) {
    EXPECT_TRUE(subject.thread().stack().contains(stopped.context().sp()));
    EXPECT_FALSE(stopped.context().vector_state.empty());
  });
  EXPECT_TRUE(subject.stands_still());
  resume(subject.ref());
  subject.await_progress();
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1) << "a tracer was left behind";
}

TEST(Stop, KeepsErrnoAndRestartsARead) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const Subject reader([&](Subject& self) {
    self.step();
    char byte;
    EXPECT_EQ(read(ends[0], &byte, 1), 1);
  });
  const Subject keeper([](Subject& self) {
    errno = EDOM;
    self.spin();
    EXPECT_EQ(errno, EDOM);
  });
  expect_stops(keeper);
  EXPECT_EQ(write(ends[1], "x", 1), 1);
}

TEST(Stop, UsesTheChosenSignal) {
  for (const int unusable : {0, SIGKILL, SIGSEGV, SIGRTMIN - 1, SIGRTMAX + 1}) {
    EXPECT_FALSE(set_stop_signal(unusable)) << unusable;
  }
  ASSERT_TRUE(set_stop_signal(SIGUSR2));
  expect_stops(Subject());  // SIGPWR has no handler, and would be fatal.
  EXPECT_FALSE(set_stop_signal(SIGUSR1));
}

extern "C" void call_without_unwind_tables(void (*function)());

TEST(Blocking, CancellationLeavesEachRegionOnceWithOrWithoutUnwindTables) {
  static std::vector<ThreadState> states;
  struct Witness {
    ~Witness() { states.push_back(Thread::current()->state()); }
  };
  static constexpr auto kCancel = [] {
    pthread_cancel(pthread_self());
    pthread_testcancel();
  };
  const auto with_tables = [](void*) -> void* {
    const Witness outside;
    run_blocking([] {
      const Witness blocking;
      run_active([] {
        const Witness active;
        run_blocking(kCancel);
      });
    });
    return nullptr;
  };
  const auto without_tables = [](void*) -> void* {
    static thread_local const Witness at_exit;
    run_blocking([] { call_without_unwind_tables(kCancel); });
    return nullptr;
  };
  for (const auto start : {+with_tables, +without_tables}) {
    NativeHandle handle;
    ASSERT_EQ(create_thread(&handle, nullptr, start, nullptr), 0);
    ASSERT_EQ(join_thread(handle, nullptr), 0);
  }
  using enum ThreadState;
  // musl cancels without unwinding, so only the thread-local's destructor runs.
  EXPECT_EQ(states, kIsMusl ? std::vector{kRunning}
                            : (std::vector{kRunning, kBlocking, kRunning, kRunning}));
}

TEST(Blocking, NoHandlerRunsOnAThreadThatWaitsForALockDuringAStop) {
  static std::atomic<bool> handled;
  signal(SIGUSR1, [](int) { handled = true; });
  Mutex mutex;
  mutex.lock();
  const Subject subject([&](Subject& self) {
    self.step();
    lock_blocking(mutex);
    self.idle();
  });
  eventually([&] { return subject.thread().state() == ThreadState::kBlocking; });
  {
    const StoppedWorld world(kPatient);
    pthread_kill(subject.thread().native_handle(), SIGUSR1);
    std::this_thread::sleep_for(10ms);
    EXPECT_FALSE(handled);
  }
  mutex.unlock();
  eventually([] { return handled.load(); });
}

TEST(Blocking, AHandlerMayRunActiveAtAnyInstruction) {
  NEEDS_REAL_SIGNALS();
  static std::atomic<int> handled;
  static std::atomic<int> wrong;
  static constexpr auto kExpectRunning = [] {
    const ThreadState state = Thread::current()->state();
    wrong += state != ThreadState::kRunning && state != ThreadState::kRequested;
  };
  signal(SIGUSR1, [](int) {
    const bool ran = Thread::current()->state() == ThreadState::kRunning;
    run_active(kExpectRunning);
    if (ran) kExpectRunning();
    ++handled;
  });
  const Subject subject([](Subject& self) {
    while (self.step()) run_blocking([] { run_active(kExpectRunning); });
  });
  for (int round = 0; round < 1000 && wrong == 0; ++round) {
    pthread_kill(subject.thread().native_handle(), SIGUSR1);
    eventually([&] { return handled > round; });
    ASSERT_TRUE(round % 2 == 0 || StoppedWorld(kPatient));
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Suspend, DoesNotHoldUpSetuid) {
  NEEDS_REAL_SIGNALS();
  const Subject interrupted;
  const Subject polling(&Subject::poll, StopMode::kCooperative);
  for (const Subject* subject : {&interrupted, &polling}) {
    ASSERT_EQ(suspend(subject->ref(), kPatient), StopResult::kDone);
    EXPECT_EQ(setuid(getuid()), 0);
    EXPECT_TRUE(subject->stands_still());
    resume(subject->ref());
    subject->await_progress();
  }
}

// Keeps the caller in an uninterruptible wait while `body` runs.
void run_vfork_child(FunctionRef<void()> body) {
  const auto start = [](void* erased) {
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    (*static_cast<FunctionRef<void()>*>(erased))();
    return 0;
  };
  std::vector<char> stack(256 << 10);
  const int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;
  waitpid(clone(start, stack.data() + stack.size(), flags, &body), nullptr, 0);
}

void nap_in_child(std::chrono::nanoseconds less_than_a_second) {
  const timespec time{.tv_sec = 0, .tv_nsec = static_cast<long>(less_than_a_second.count())};
  syscall(SYS_nanosleep, &time, nullptr);
}

// Until `phase`, which it sets to 1, is 2.
void wait_in_kernel(std::atomic<int>& phase) {
  run_vfork_child([&] {
    for (phase = 1; phase != 2;) nap_in_child(1ms);
  });
}

TEST(Stall, DefaultPatienceOutlastsAnUninterruptibleWaitForAnotherThread) {
  SKIP_UNDER_QEMU("makes vfork a plain fork");
  NEEDS_REAL_SIGNALS();
  std::atomic<int> phase = 0;
  const Subject client([&](Subject& self) { self.step(), wait_in_kernel(phase), self.idle(); });
  eventually([&] { return phase == 1; });
  const Subject server([&](Subject& self) {
    self.step();
    run_blocking([] { std::this_thread::sleep_for(kDefaultPatience + 300ms); });
    phase = 2;
    self.idle();
  });
  const StoppedWorld world;
  EXPECT_TRUE(world) << world.failure();
}

TEST(Stall, ThreadsThatGoFromOneUninterruptibleWaitToTheNextAreStopped) {
  SKIP_UNDER_QEMU("makes vfork a plain fork");
  NEEDS_REAL_SIGNALS();
  std::atomic<bool> done = false;
  const auto use_slow_disk = [&](Subject& self) {
    self.step();
    while (!done) run_vfork_child([] { nap_in_child(300ms); });
    self.idle();
  };
  const Subject first(use_slow_disk);
  std::this_thread::sleep_for(150ms);
  const Subject second(use_slow_disk);
  {
    const StoppedWorld world;
    EXPECT_TRUE(world) << world.failure();
  }
  done = true;
}

TEST(Stall, AnUninterruptibleWaitForTheRequesterIsNamed) {
  SKIP_UNDER_QEMU("makes vfork a plain fork");
  NEEDS_REAL_SIGNALS();
  std::atomic<int> phase = 0;
  const Subject client([&](Subject& self) { self.step(), wait_in_kernel(phase), self.idle(); });
  eventually([&] { return phase == 1; });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "uninterruptible wait", StoppedWorld(200ms).failure());
  EXPECT_EQ(suspend(client.ref(), kForever), StopResult::kStalled) << "it is known by now";
  phase = 2;
  client.await_progress();
}

void on_signal_stack(AddressRange stack, const std::function<void()>& body) {
  static thread_local const std::function<void()>* handler;
  handler = &body;
  stack_t alternate{};
  alternate.ss_sp = pointer_to(stack.begin);
  alternate.ss_size = stack.size();
  stack_t previous;
  sigaltstack(&alternate, &previous);
  struct sigaction action{};
  action.sa_handler = [](int) { (*handler)(); };
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);
  sigaltstack(&previous, nullptr);
  handler = nullptr;
}

TEST(Roots, DataAndThreadLocalsOfAModuleThatCameDuringThePin) {
  if (!kIsMusl) GTEST_SKIP() << "glibc lets no module come during a pin";
  Thread::attach();
  with_pinned_modules([](const PinnedModules& modules) {
    void* module = dlopen(STILLPOINT_TLS_MODULE, RTLD_NOW);
    ASSERT_NE(module, nullptr) << dlerror();
    const auto word = reinterpret_cast<Address* (*)()>(dlsym(module, "last_thread_local_word"));
    const Subject subject([&](Subject& self) {
      std::atomic<Address> unused;
      std::function<void(int)> descend = [&](int depth) {
        if (depth == 0) *word() = token(1);
        if (depth != 0) deeper(unused, [&] { descend(depth - 1); });
      };
      descend(40);
      run_blocking([&] { self.idle(); });
    });
    EXPECT_TRUE(Roots().hold(1));
    bool has_data = false;
    modules.for_each_data_segment([&](const DataSegment& data) {
      has_data |= std::string_view(data.module_path) == STILLPOINT_TLS_MODULE;
    });
    EXPECT_TRUE(has_data);
  });
}

TEST(Roots, CoroutineCarvedOutOfTheThreadsOwnStack) {
  NEEDS_PLAIN_STACKS();
  expect_found(2, [](const Body& body) {
    const AddressRange carved = AddressRange::of(__builtin_alloca(kStackBytes), kStackBytes);
    holding(1, [&] { Coroutine(carved, [&] { holding(2, body); }).enter(); });
  });
}

TEST(Roots, SignalStackOverACoroutine) {
  NEEDS_PLAIN_STACKS();
  expect_found(3, [](const Body& body) {
    const Body handled = [&] { on_signal_stack(map_stack(), [&] { holding(3, body); }); };
    holding(1, [&] { Coroutine(map_stack(), [&] { holding(2, handled); }).enter(); });
  });
}

TEST(Roots, SignalStackCarvedOutOfTheThreadsOwnStack) {
  NEEDS_PLAIN_STACKS();
  expect_found(2, [](const Body& body) {
    const AddressRange carved = AddressRange::of(__builtin_alloca(kStackBytes), kStackBytes);
    holding(1, [&] { on_signal_stack(carved, [&] { holding(2, body); }); });
  });
}

}  // namespace
}  // namespace stillpoint::test
