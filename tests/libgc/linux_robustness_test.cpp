// What can break a collector on Linux: signals, fork, limits and sandboxes.
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <optional>
#include <random>
#include <thread>

#include "emulator.hpp"
#include "libgc/robustness.hpp"

namespace libgc_test {
namespace {

void* static_slots[batch_size];

int status_of(pid_t child) {
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

pid_t in_child(const Action& action, pid_t (*fork_somehow)() = fork) {
  const pid_t child = fork_somehow();
  if (child != 0) return child;
  set_alarm(50);
  action();
  _exit(testing::Test::HasFailure());
}

// A figure from /proc/self/status, in bytes.
std::size_t memory_status(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string name; status >> name && name != key;) {
  }
  status >> kibibytes;
  return kibibytes * KiB;
}

thread_local const Action* pending_wait;

void on_signal_stack(const Action& wait) {
  std::vector<char> memory(256 * KiB);
  stack_t stack{};
  stack.ss_sp = memory.data();
  stack.ss_size = memory.size();
  stack_t previous;
  sigaltstack(&stack, &previous);
  struct sigaction action = {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) { hold_batch_during(*pending_wait); };
  sigaction(SIGUSR1, &action, nullptr);
  pending_wait = &wait;
  hold_batch_during([] { raise(SIGUSR1); });
  sigaltstack(&previous, nullptr);
}

template <int (*change_mask)(int, const sigset_t*, sigset_t*)>
void with_signals_blocked(const Action& wait) {
  sigset_t mask, before;
  sigfillset(&mask);
  sigdelset(&mask, SIGALRM);
  hold_batch_during([&] {
    change_mask(SIG_SETMASK, &mask, &before);
    wait();
    change_mask(SIG_SETMASK, &before, nullptr);
  });
}

}  // namespace

std::vector<Place> places_of_this_system() {
  return {{"SignalStack", on_signal_stack},
          {"BehindPthreadSigmask", with_signals_blocked<pthread_sigmask>},
          {"BehindSigprocmask", with_signals_blocked<sigprocmask>}};
}

std::size_t resident_bytes() { return memory_status("VmRSS:"); }

void under_loaders_lock(const Action& action) {
  const auto run = [](dl_phdr_info*, std::size_t, void* erased) {
    return (*static_cast<Action*>(erased))(), 1;
  };
  dl_iterate_phdr(run, const_cast<Action*>(&action));
}

void give_new_threads_small_stacks() {
  const pthread_attr_t small_stack = with_stack_of(256 * KiB);
  pthread_setattr_default_np(&small_stack);
}

void expect_to_pass_in_child(const Action& action) { EXPECT_EQ(status_of(in_child(action)), 0); }

namespace {

TEST(Ordinary, TheProcessInheritsAFullSignalMask) {
  const std::uint64_t all_but_alarm = ~(std::uint64_t{1} << (SIGALRM - 1));
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_but_alarm, nullptr, sizeof all_but_alarm);
  GC_INIT();
  const GC_word before = GC_get_gc_no();
  Rendezvous rendezvous;
  std::thread collector([&] { rendezvous.collect_meanwhile(); });
  hold_batch_during([&] { rendezvous.wait(); });
  collector.join();
  EXPECT_GT(GC_get_gc_no(), before);
}

TEST(Ordinary, TheLoaderMayBeCalledWithTheHeapLocked) {
  GC_INIT();
  const Background collector([] { GC_gcollect(), usleep(50); });
  const auto count_modules = [] {
    int count = 0;
    dl_iterate_phdr(
        [](dl_phdr_info*, std::size_t, void* to) { return ++*static_cast<int*>(to), 0; }, &count);
    return count;
  };
  for (int round = 0; round < 100; ++round) {
    GC_alloc_lock();
    usleep(200);
    EXPECT_GT(count_modules(), 2);
    GC_alloc_unlock();
    GC_stop_world_external();
    EXPECT_GT(count_modules(), 2);
    GC_start_world_external();
  }
}

// A thread that does all the locking skips the mutex, and its rival must not be caught holding it.
// The rival puts its suspension off, so that it comes to the lock in the middle of that call.
TEST(Ordinary, AThreadIsSuspendedOnItsWayToTheLock) {
  const auto pass_the_lock = [] { GC_alloc_lock(), GC_alloc_unlock(); };
  ASSERT_NE(GC_malloc(1), nullptr);  // Only a thread that allocates is favoured.
  struct sigaction lets_stops_in = {};
  lets_stops_in.sa_flags = SA_SIGINFO;
  lets_stops_in.sa_sigaction = [](int, siginfo_t*, void* context) {
    sigdelset(&static_cast<ucontext_t*>(context)->uc_sigmask, GC_get_suspend_signal());
  };
  sigaction(SIGUSR1, &lets_stops_in, nullptr);
  Latch masked(1), on_its_way(1);
  const pthread_t rival = start_gc_thread([&] {
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, GC_get_suspend_signal());
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &stops, nullptr, _NSIG / 8);
    masked.count_down();
    while (sigpending(&stops) == 0 && !sigismember(&stops, GC_get_suspend_signal())) sched_yield();
    on_its_way.count_down();
    pass_the_lock();
  });
  std::thread releaser([&] { on_its_way.wait(), usleep(20'000), pthread_kill(rival, SIGUSR1); });
  masked.wait();
  for (int turn = 0; turn < 10'000; ++turn) pass_the_lock();
  GC_suspend_thread(rival);
  EXPECT_TRUE(GC_is_thread_suspended(rival));
  pass_the_lock();
  GC_resume_thread(rival);
  releaser.join();
  GC_pthread_join(rival, nullptr);
}

TEST(Ordinary, ACancelledThreadFinishesItsCollection) {
  GC_INIT();
  GC_set_on_collection_event([](GC_EventType) { pthread_testcancel(); });
  const GC_word before = GC_get_gc_no();
  const pthread_t thread = start_gc_thread([] {
    pthread_cancel(pthread_self());
    GC_gcollect();
    pthread_testcancel();
  });
  void* result = nullptr;
  GC_pthread_join(thread, &result);
  EXPECT_EQ(result, PTHREAD_CANCELED);
  GC_gcollect();
  EXPECT_EQ(GC_get_gc_no(), before + 2);
}

TEST(Ordinary, AnyThreadForksWhileOthersAllocate) {
  const Batch batch(static_slots);
  const Background allocator([] { churn(64 * KiB); }),
      collector([] { GC_gcollect(), usleep(200); });
  std::thread([&] {
    for (int round = 0; round < 20; ++round) {
      const pid_t child = in_child([&] {
        EXPECT_TRUE(survives(batch));
        EXPECT_TRUE(dies(Batch(Batch::Place{})));
      });
      EXPECT_EQ(status_of(child), 0);
    }
  }).join();
}

TEST(Ordinary, UnshareWorksAfterLargeCollections) {
  if (status_of(in_child([] { _exit(unshare(CLONE_NEWUSER) != 0); })) != 0) {
    GTEST_SKIP() << "user namespaces are not permitted here";
  }
  void* list = linked_list(64 * MiB);
  collect();
  await_collections(2, 1000);
  EXPECT_EQ(unshare(CLONE_NEWUSER), 0) << std::strerror(errno);
  EXPECT_TRUE(survives(Batch(static_slots)));
  GC_reachable_here(list);
}

bool write_file(const std::string& path, std::size_t number) {
  return static_cast<bool>(std::ofstream(path, std::ios::in | std::ios::out)
                           << number << std::flush);
}

// The folder of the memory cgroup that this process is in, under either version.
std::string own_memory_cgroup() {
  std::ifstream list("/proc/self/cgroup");
  std::string folder;
  for (std::string line; std::getline(list, line);) {
    if (const std::size_t at = line.find(":memory:"); at != std::string::npos) {
      return "/sys/fs/cgroup/memory" + line.substr(at + 8);
    }
    if (line.starts_with("0::")) folder = "/sys/fs/cgroup" + line.substr(3);
  }
  return folder;
}

TEST(Memory, UnderACgroupLimitItCollectsHarder) {
  const std::string group = own_memory_cgroup() + "/stillpoint-test-" + std::to_string(getpid());
  if (mkdir(group.data(), 0755) != 0)
    GTEST_SKIP() << "cannot create " << group << ": " << std::strerror(errno);
  const bool limited = write_file(group + "/memory.max", 96 * MiB) ||
                       write_file(group + "/memory.limit_in_bytes", 96 * MiB);
  const int status = !limited ? 0 : status_of(in_child([&] {
    ASSERT_TRUE(write_file(group + "/cgroup.procs", getpid()));
    GC_set_free_space_divisor(1);  // Left alone, this would double the heap.
    void* list = linked_list(64 * MiB);
    churn(200 * MiB, 1000);
    GC_reachable_here(list);
  }));
  EXPECT_EQ(rmdir(group.data()), 0);
  if (!limited) GTEST_SKIP() << "a child cgroup has no memory controller here";
  EXPECT_EQ(status, 0);
}

bool malloc_has_room_for(std::size_t bytes) {
  void* volatile share = std::malloc(bytes);
  const bool found = share != nullptr;
  std::free(share);
  return found;
}

// `usage` names the figure that the limit applies to.
void expect_to_share_fail_and_recover(decltype(RLIMIT_AS) resource, const char* usage) {
  SKIP_UNDER_QEMU("ignores limits on memory");
  const rlim_t bytes = memory_status(usage) + 400 * MiB;
  const rlimit limit{bytes, bytes};
  ASSERT_EQ(setrlimit(resource, &limit), 0);
  GC_set_warn_proc(GC_ignore_warn_proc);
  const Batch batch(static_slots);
  EXPECT_TRUE(malloc_has_room_for(250 * MiB));
  for (int round = 0; round < 2; ++round) {
    void* held[500] = {};
    std::size_t count = 0;
    while (count < std::size(held) && (held[count] = GC_malloc_atomic(MiB))) ++count;
    EXPECT_TRUE(malloc_has_room_for(12 * MiB)) << "with the heap full";
    collect();
    explicit_bzero(held, sizeof held);
    collect();
    EXPECT_GT(count, 200u);
    EXPECT_LT(count, 400u);
  }
  EXPECT_TRUE(survives(batch));
}

TEST(Memory, UnderAnAddressSpaceLimitItSharesFailsAndRecovers) {
  expect_to_share_fail_and_recover(RLIMIT_AS, "VmSize:");
}

TEST(Memory, UnderADataLimitItSharesFailsAndRecovers) {
  expect_to_share_fail_and_recover(RLIMIT_DATA, "VmData:");
}

// The limit that a new process takes from a setting, in whole MiB. Nothing if it refuses the text.
std::optional<int> limit_from(const std::string& text) {
  testing::internal::CaptureStderr();
  const int status = status_of(in_child([&] {
    setenv("GC_MAXIMUM_HEAP_SIZE", text.data(), 1);
    int mebibytes = 0;
    while (mebibytes < 100 && GC_expand_hp(MiB)) ++mebibytes;
    _exit(mebibytes);
  }));
  const std::string errors = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(WIFEXITED(status)) << text;
  if (errors.empty()) return WEXITSTATUS(status);
  EXPECT_NE(errors.find("GC_MAXIMUM_HEAP_SIZE"), std::string::npos) << errors;
  EXPECT_EQ(WEXITSTATUS(status), 100) << "a refused value sets no limit: " << text;
  return std::nullopt;
}

TEST(Settings, SizesAreReadAsPeopleTypeThem) {
  for (const char* text :
       {"12582912", "12m", "12M", "12MB", "12MiB", " 12 mib\r\n", "12288k", "012M"}) {
    EXPECT_EQ(limit_from(text), 12) << text;
  }
  for (const char* text : {"", " ", "0", "1G", "2t"}) EXPECT_EQ(limit_from(text), 100) << text;
  for (const char* text : {"M", "-1", "1.5G", "12MM", "12 M B", "0x10", "12Bb", "%s%n",
                           "18446744073709551616", "16777216T"}) {
    EXPECT_EQ(limit_from(text), std::nullopt) << text;
  }
}

TEST(Settings, RandomTextIsReadAsTheGrammarSays) {
  const char* pieces[] = {"0", "1", "7", "12", "99999999999", " ", "\r\n", "k",
                          "M", "g", "T", "b",  "iB",          "-", ".",    "\xff"};
  std::mt19937 random(1);
  for (int round = 0; round < stillpoint::emulator::rounds(300); ++round) {
    std::string text = pieces[random() % 6];
    for (auto count = random() % 4; count > 0; --count)
      text += pieces[random() % std::size(pieces)];
    // The same grammar a second way, in arithmetic that cannot overflow.
    char digits[64] = "0", unit[64] = "", extra = 0;
    const int fields = std::sscanf(text.data(), " %63[0-9] %63s %c", digits, unit, &extra);
    std::optional<long double> bytes;
    if (fields == EOF || fields == 1 || (fields == 2 && strcasecmp(unit, "b") == 0))
      bytes = std::strtold(digits, nullptr);
    long double scale = 1;
    for (const std::string letter : {"k", "m", "g", "t"}) {
      scale *= KiB;
      for (const char* ending : {"", "b", "ib"}) {
        if (fields == 2 && strcasecmp(unit, (letter + ending).data()) == 0)
          bytes = std::strtold(digits, nullptr) * scale;
      }
    }
    std::optional<int> expected;
    if (bytes && *bytes <= UINT64_MAX)
      expected = *bytes == 0 ? 100 : static_cast<int>(std::min(100.0L, *bytes / MiB));
    ASSERT_EQ(limit_from(text), expected) << testing::PrintToString(text);
  }
}

class GenerationsInChildren : public Generations {
 protected:
  void expect_both_sides_to_work(pid_t (*fork_somehow)()) {
    grow_old();
    const Batch before([&](std::size_t index, char* object) { *old_slot(index) = object; });
    ++round;
    const auto carry_on = [&] {
      expect_stores_to_be_seen();
      EXPECT_TRUE(is_intact(before));
    };
    // The child goes first: it must not consume the parent's record of the stores above.
    EXPECT_EQ(status_of(in_child(carry_on, fork_somehow)), 0);
    const pid_t child = in_child(carry_on, fork_somehow);
    carry_on();
    EXPECT_EQ(status_of(child), 0);
  }
};

TEST_F(GenerationsInChildren, BothSidesOfAForkMutate) { expect_both_sides_to_work(fork); }

TEST_F(GenerationsInChildren, BothSidesOfARawCloneMutate) {
  expect_both_sides_to_work(
      [] { return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)); });
}

TEST_F(Generations, ADaemonClosesAndReusesEveryDescriptor) {
  grow_old();
  for (const char* path : {"/dev/null", "/proc/self/pagemap"}) {
    const Batch before([&](std::size_t index, char* object) { *old_slot(index) = object; });
    ++round;
    for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
    std::vector<int> own(20);
    for (int& descriptor : own) descriptor = open(path, O_RDONLY);
    expect_stores_to_be_seen();
    EXPECT_TRUE(is_intact(before));
    for (const int descriptor : own) EXPECT_EQ(fcntl(descriptor, F_GETFD), 0) << "it was closed";
  }
}

TEST_F(Generations, HugePagesAreJoinedAndSplit) {
  constexpr int collapse = 25;  // MADV_COLLAPSE, which older headers lack.
  grow_old();
  void* huge_page = pointer((word(large) + 2 * MiB) & ~(2 * MiB - 1));
  for (const int advice : {MADV_HUGEPAGE, collapse, MADV_COLD}) {
    expect_stores_to_be_seen([&](void** slot, void* object) {
      *slot = object;
      if (slot == old_slot(batch_size - 1))
        madvise(huge_page, advice == MADV_COLD ? MiB : 4 * MiB, advice);
    });
  }
}

// Gives one system call a fixed fate, on every thread.
bool filter_system_call(unsigned number, unsigned fate) {
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, fate),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog program{std::size(rules), rules};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

TEST_F(Generations, ASandboxThatKillsIsNotProbed) {
  unsetenv("STILLPOINT_MODE");
  if (!filter_system_call(SYS_userfaultfd, SECCOMP_RET_KILL_PROCESS)) GTEST_SKIP() << "no seccomp";
  grow_old();
  expect_stores_to_be_seen();
  EXPECT_NE(statistics().tracking_unavailable, nullptr);
}

TEST_F(Generations, TrackingCallsFailFromTheStart) {
  for (const unsigned call : {SYS_userfaultfd, SYS_ioctl, SYS_openat}) {
    const pid_t child = in_child([&] {
      GC_INIT();
      if (!filter_system_call(call, SECCOMP_RET_ERRNO | EPERM)) return;
      grow_old();
      expect_stores_to_be_seen();
      EXPECT_NE(statistics().tracking_unavailable, nullptr);
    });
    EXPECT_EQ(status_of(child), 0) << "system call " << call;
  }
}

TEST_F(Generations, TrackingCallsFailPartWay) {
  static GC_EventType moment;
  for (const GC_EventType event : {GC_EVENT_START, GC_EVENT_MARK_END, GC_EVENT_POST_START_WORLD}) {
    const pid_t child = in_child([&] {
      grow_old();
      moment = event;
      GC_set_on_collection_event([](GC_EventType now) {
        if (now == moment) filter_system_call(SYS_ioctl, SECCOMP_RET_ERRNO | ENOMEM);
      });
      expect_stores_to_be_seen();
    });
    EXPECT_EQ(status_of(child), 0) << "from event " << event;
  }
}

}  // namespace
}  // namespace libgc_test
