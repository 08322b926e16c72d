// Ordinary programs that break libgc, and what generations must never break. For ours alone.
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
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <fstream>
#include <optional>
#include <random>
#include <thread>

#include "emulator.hpp"
#include "libgc/batch.hpp"
#include "vector_register.hpp"

// This comes last, so that it sees the thread settings above.
#include <stillpoint/gc.h>

namespace libgc_test {
namespace {

using Action = std::function<void()>;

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
  alarm(50);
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

void* linked_list(std::size_t bytes) {
  void* list = nullptr;
  for (std::size_t done = 0; done < bytes; done += 128) {
    void** link = new_slots(15);
    *link = std::exchange(list, link);
  }
  return list;
}

void collect_and_reuse() {
  collect();
  churn(32 * KiB);
}

// Places: each keeps a batch somewhere awkward while `wait` runs, and then checks it.

thread_local const Action* pending_wait;

void on_signal_stack(const Action& wait) {
  std::vector<char> memory(256 * KiB);
  const stack_t stack{memory.data(), 0, memory.size()};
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

void run_on(void* stack, std::size_t bytes, const Action& wait) {
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = {stack, 0, bytes};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, [] { hold_batch_during(*pending_wait); }, 0);
  pending_wait = &wait;
  hold_batch_during([&] { swapcontext(&caller, &coroutine); });
}

void on_malloc_coroutine(const Action& wait) {
  std::vector<char> stack(100 * KiB);
  run_on(stack.data(), stack.size(), wait);
}

void on_heap_coroutine(const Action& wait) { run_on(GC_malloc_atomic(100 * KiB), 100 * KiB, wait); }

void on_scanned_coroutine(const Action& wait) { run_on(GC_malloc(100 * KiB), 100 * KiB, wait); }

// As Nix runs a source filter.
void on_rooted_coroutine(const Action& wait) {
  constexpr std::size_t bytes = 256 * KiB;
  auto* stack = static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(stack, 4 * KiB, PROT_NONE);
  GC_add_roots(stack + 4 * KiB, stack + bytes);
  run_on(stack, bytes, wait);
  GC_remove_roots(stack, stack + bytes);
  munmap(stack, bytes);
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

void hold_in(void** slots, const Action& wait) {
  const Batch batch(slots);
  wait();
  EXPECT_TRUE(is_intact(batch));
}

void in_thread_local(const Action& wait) {
  thread_local void* slots[batch_size];
  hold_in(slots, wait);
}

void in_library_thread_local(const Action& wait) {
  void* library = dlopen(PLUGIN_PATH, RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  hold_in(reinterpret_cast<void** (*)()>(dlsym(library, "plugin_thread_slots"))(), wait);
  EXPECT_STREQ(*static_cast<char**>(dlsym(library, "plugin_greeting")), "loaded");
  dlclose(library);
}

void in_thread_specific_data(const Action& wait) {
  pthread_key_t keys[batch_size];
  const Batch batch([&](std::size_t index, char* object) {
    pthread_key_create(&keys[index], nullptr);
    pthread_setspecific(keys[index], object);
  });
  wait();
  EXPECT_TRUE(is_intact(batch));
  for (const pthread_key_t key : keys) pthread_key_delete(key);
}

void in_blocking_region(const Action& wait) {
  hold_batch_during([&] {
    through(GC_do_blocking,
            [&] { through(GC_call_with_gc_active, [&] { hold_batch_during(wait); }); });
  });
}

using Place = void (*)(const Action&);
constexpr std::pair<const char*, Place> places[] = {
    {"Stack", hold_batch_during},
    {"SignalStack", on_signal_stack},
    {"MallocCoroutine", on_malloc_coroutine},
    {"HeapCoroutine", on_heap_coroutine},
    {"ScannedHeapCoroutine", on_scanned_coroutine},
    {"RootedCoroutine", on_rooted_coroutine},
    {"BehindPthreadSigmask", with_signals_blocked<pthread_sigmask>},
    {"BehindSigprocmask", with_signals_blocked<sigprocmask>},
    {"ThreadLocal", in_thread_local},
    {"LibraryThreadLocal", in_library_thread_local},
    {"ThreadSpecificData", in_thread_specific_data},
    {"BlockingRegion", in_blocking_region},
};

class Survives : public testing::TestWithParam<std::size_t> {};

TEST_P(Survives, WhoeverHoldsAndWhoeverCollects) {
  const Place place = places[GetParam()].second;
  GC_INIT();
  const GC_word before = GC_get_gc_no();
  Rendezvous with_main, with_worker;
  place(collect_and_reuse);
  std::thread([&] { place(collect_and_reuse); }).join();

  std::thread collector([&] { with_main.collect_meanwhile(); });
  place([&] { with_main.wait(); });
  collector.join();

  std::thread worker([&] { place([&] { with_worker.wait(); }); });
  with_worker.collect_meanwhile();
  worker.join();
  EXPECT_GE(GC_get_gc_no(), before + 4);
}

INSTANTIATE_TEST_SUITE_P(Ordinary, Survives, testing::Range(std::size_t{0}, std::size(places)),
                         [](const auto& place) { return places[place.param].first; });

TEST(Ordinary, TheOnlyPointerIsInAVectorRegister) {
#if defined(__x86_64__) || defined(VECTOR_REGISTER)
  static std::atomic<int> stage;
  const Batch batch(static_slots);
  const pthread_t holder = start_gc_thread([] {
#ifdef VECTOR_REGISTER
    const auto slot = [](int index) { return std::bit_cast<double>(static_slots[index]); };
    double a = slot(0), b = slot(1), c = slot(2), d = slot(3), e = slot(4), f = slot(5);
    for (stage = 1; stage != 2;) {
      asm volatile(""
                   : VECTOR_REGISTER(a), VECTOR_REGISTER(b), VECTOR_REGISTER(c), VECTOR_REGISTER(d),
                     VECTOR_REGISTER(e), VECTOR_REGISTER(f));
    }
#else
    asm volatile(
        "movups (%1), %%xmm0; movups 16(%1), %%xmm7; movups 32(%1), %%xmm15; movl $1, (%0);"
        "1: pause; cmpl $2, (%0); jne 1b" ::"r"(&stage),
        "r"(static_slots)
        : "xmm0", "xmm7", "xmm15", "memory");
#endif
  });
  while (stage == 0) sched_yield();
  std::fill_n(static_slots, 6, nullptr);
  EXPECT_TRUE(survives(batch));
  stage = 2;
  GC_pthread_join(holder, nullptr);
#else
  GTEST_SKIP() << "no assembly for this CPU";
#endif
}

TEST(Ordinary, TheStackPointerCanBeCorrected) {
  static void* corrected;
  static pthread_t asked_about;
  const GC_sp_corrector_proc correct = [](void** stack_pointer, void* id) {
    if (word(id) == asked_about) *stack_pointer = corrected;
  };
  GC_INIT();
  GC_set_sp_corrector(correct);
  EXPECT_EQ(GC_get_sp_corrector(), correct);
  Rendezvous rendezvous;
  std::optional<Batch> batch;
  asked_about = start_gc_thread([&] {
    // Leaves the only pointers far beyond the real stack pointer.
    const auto bury = [&] {
      void* deep[8 * KiB];
      batch.emplace(deep);
      corrected = static_cast<char*>(__builtin_frame_address(0)) - sizeof deep - KiB;
    };
    in_own_frame(bury);
    rendezvous.wait();
  });
  rendezvous.collect_meanwhile();
  GC_pthread_join(asked_about, nullptr);
  EXPECT_TRUE(batch && is_intact(*batch));
}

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

// Ends a self-registered thread, in one of three ways, without unregistering it.
void leave_without_unregistering(std::size_t way) {
  const auto body = [](void* how) -> void* {
    GC_stack_base bottom{};
    GC_get_stack_base(&bottom);
    GC_register_my_thread(&bottom);
    churn(KiB);
    if (word(how) == 1) pthread_exit(nullptr);
    if (word(how) == 2) pthread_cancel(pthread_self()), pause();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, nullptr, body, pointer(way % 3)), 0);
  pthread_join(thread, nullptr);
}

TEST(Ordinary, AThreadEndsWithoutUnregistering) {
  GC_INIT();
  for (std::size_t way = 0; way < 9; ++way) {
    leave_without_unregistering(way);
    EXPECT_TRUE(dies(Batch(Batch::Place{})));
  }
}

// Repeats an action on another thread for as long as it lives.
class Background {
 public:
  explicit Background(const Action& action)
      : thread_([action](const std::stop_token& stop) {
          while (!stop.stop_requested()) action();
        }) {}

 private:
  std::jthread thread_;
};

void allocate_while_listing_modules() {
  dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return churn(16 * KiB), 0; }, nullptr);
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

TEST(Ordinary, TheLoaderRacesWithCollections) {
  GC_INIT();
  const Background collector([] { GC_gcollect(), usleep(100); });
  const Background lister([] { allocate_while_listing_modules(), usleep(100); });
  for (int round = 0; round < 100; ++round) in_library_thread_local([] { churn(16 * KiB); });
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void*) { return hold_batch_during(collect_and_reuse), 1; },
      nullptr);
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

TEST(Scale, AHundredThousandRootRanges) {
  std::vector<void*> slots(200'000);
  for (std::size_t n = 0; n < slots.size(); n += 2) GC_add_roots(&slots[n], &slots[n] + 1);
  const Batch batch(slots.data(), 0, 2000);
  EXPECT_TRUE(survives(batch));
  for (std::size_t n = 0; n < slots.size(); n += 2) GC_remove_roots(&slots[n], &slots[n] + 1);
  EXPECT_TRUE(dies(batch));
}

// Keeps one object in its own frame while `wait` runs.
void hold_one_during(const Action& wait) {
  void* volatile object = std::memset(GC_malloc(48), 9, 48);
  wait();
  EXPECT_TRUE(filled_with(object, 48, 9));
}

TEST(Scale, TenThousandFibers) {
  constexpr std::size_t stack_bytes = 12 * KiB;
  static ucontext_t scheduler;
  static ucontext_t* current;
  std::vector<ucontext_t> fibers(10'000);
  std::vector<char> stacks(fibers.size() * stack_bytes);
  GC_INIT();
  GC_disable();  // These stacks are too small to collect on.
  char* stack = stacks.data();
  for (ucontext_t& fiber : fibers) {
    getcontext(current = &fiber);
    fiber.uc_stack = {stack, 0, stack_bytes};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, [] { hold_one_during([] { swapcontext(current, &scheduler); }); }, 0);
    GC_add_roots(stack + stack_bytes - KiB, stack + stack_bytes);
    stack += stack_bytes;
    swapcontext(&scheduler, &fiber);
  }
  GC_enable();
  collect();
  churn(2 * MiB);
  for (ucontext_t& fiber : fibers) swapcontext(&scheduler, &fiber);
}

TEST(Scale, TwoThousandThreads) {
  GC_INIT();
  std::vector<pthread_t> threads(2000);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, threads.size() + 1);
  const auto meet = [&] { pthread_barrier_wait(&barrier); };
  for (pthread_t& thread : threads)
    thread = start_gc_thread([&] { hold_one_during([&] { meet(), meet(); }); });
  meet();
  const GC_word before = GC_get_gc_no();
  collect();
  churn(MiB);
  EXPECT_GT(GC_get_gc_no(), before);
  meet();
  for (const pthread_t thread : threads) GC_pthread_join(thread, nullptr);
}

TEST(Scale, SixteenGibibytesOfHeap) {
  if (sizeof(void*) < 8) GTEST_SKIP() << "the address space is too small";
  constexpr std::size_t bytes = 170 * MiB;
  for (void*& slot : static_slots) {
    ASSERT_NE(slot = GC_malloc_atomic(bytes), nullptr);
    slot = static_cast<char*>(slot) + bytes - 1;
  }
  void* on_stack[batch_size];
  EXPECT_TRUE(survives(Batch(on_stack)));
  GC_reachable_here(on_stack);
  EXPECT_GE(GC_get_heap_size(), 16 * GiB);
  for (void* slot : static_slots) EXPECT_EQ(GC_base(slot), static_cast<char*>(slot) - bytes + 1);
}

TEST(Memory, AnIdleProcessGivesABurstBack) {
  GC_INIT();
  const std::size_t before = memory_status("VmRSS:");
  for_batch([](std::size_t) { GC_reachable_here(linked_list(MiB)); });
  ASSERT_GT(memory_status("VmRSS:"), before + 90 * MiB);
  collect();
  const auto returned = [&] { return memory_status("VmRSS:") < before + 32 * MiB; };
  for (int tenths = 0; tenths < 50 && !returned(); ++tenths) usleep(100'000);
  EXPECT_TRUE(returned()) << memory_status("VmRSS:") / MiB << " MiB are resident";
}

TEST(Memory, BarelyTouchedBuffersCostOnlyWhatIsTouched) {
  constexpr std::size_t count = 1000;
  void** buffers = new_slots(count);
  const std::size_t before = memory_status("VmRSS:");
  for (std::size_t index = 0; index < count; ++index) {
    buffers[index] = std::memset(GC_malloc_atomic(256 * KiB), 1, 2 * KiB);
  }
  EXPECT_LT(memory_status("VmRSS:"), before + 32 * MiB);
  GC_reachable_here(buffers);
}

TEST(Memory, IdleThreadsHoldLittle) {
  SKIP_UNDER_QEMU("adds memory of its own for each thread");
  GC_INIT();
  const std::size_t before = memory_status("VmRSS:");
  std::vector<pthread_t> threads(200);
  std::latch allocated(static_cast<std::ptrdiff_t>(threads.size())), measured(1);
  for (pthread_t& thread : threads) {
    thread = start_gc_thread([&] {
      for (std::size_t bytes = 8; bytes < 256; bytes += 16) churn(2 * bytes, bytes);
      allocated.count_down();
      measured.wait();
    });
  }
  allocated.wait();
  EXPECT_LT(memory_status("VmRSS:"), before + 24 * MiB);
  measured.count_down();
  for (const pthread_t thread : threads) GC_pthread_join(thread, nullptr);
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

TEST(Memory, UnderAnAddressSpaceLimitItSharesFailsAndRecovers) {
  SKIP_UNDER_QEMU("ignores limits on memory");
  const rlim_t bytes = memory_status("VmSize:") + 400 * MiB;
  const rlimit limit{bytes, bytes};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  GC_set_warn_proc(GC_ignore_warn_proc);
  const Batch batch(static_slots);
  void* volatile share = std::malloc(250 * MiB);
  EXPECT_NE(share, nullptr);
  std::free(share);
  for (int round = 0; round < 2; ++round) {
    void* held[500] = {};
    std::size_t count = 0;
    while (count < std::size(held) && (held[count] = GC_malloc_atomic(MiB))) ++count;
    collect();
    explicit_bzero(held, sizeof held);
    collect();
    EXPECT_GT(count, 200u);
    EXPECT_LT(count, 400u);
  }
  EXPECT_TRUE(survives(batch));
}

// All of the above at once, for STILLPOINT_SOAK_STOPS collections.
TEST(Soak, EverythingTogether) {
  const char* setting = std::getenv("STILLPOINT_SOAK_STOPS");
  const GC_word stops = setting ? std::strtoul(setting, nullptr, 10) : 500;
  setenv("STILLPOINT_STRESS", "16", 0);
  // The verifier copies all of a stack whose thread is running on another.
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 256 * KiB);
  pthread_setattr_default_np(&small_stack);
  GC_INIT();
  std::atomic<std::size_t> turn = 0;
  const auto visit_a_place = [&] {
    std::thread([&] {
      places[++turn % std::size(places)].second([] {
        for (const GC_word goal = GC_get_gc_no() + 8; GC_get_gc_no() < goal;) {
          if (GC_get_gc_no() % 8 == 0) collect();
          GC_is_disabled() ? std::this_thread::yield() : churn(4 * KiB);
          while (GC_collect_a_little()) std::this_thread::yield();
        }
      });
    }).join();
  };
  const Background first(visit_a_place), second(visit_a_place);
  const Background restless([&] {
    leave_without_unregistering(turn);
    hold_one_during(allocate_while_listing_modules);
    usleep(2000);
  });
  const Batch batch(static_slots);
  for (GC_word reached = 0; reached < stops && !HasFailure();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (std::exchange(reached, GC_get_gc_no()) != reached) alarm(60);
    EXPECT_EQ(status_of(in_child([&] { EXPECT_TRUE(survives(batch)); })), 0);
  }
}

stillpoint_gc_stats statistics() {
  stillpoint_gc_stats stats{};
  stillpoint_gc_get_stats(&stats, sizeof stats);
  return stats;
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
    if (bytes && *bytes <= SIZE_MAX)
      expected = *bytes == 0 ? 100 : static_cast<int>(std::min(100.0L, *bytes / MiB));
    ASSERT_EQ(limit_from(text), expected) << testing::PrintToString(text);
  }
}

// Old objects, of both sizes, that then receive the only pointers to young ones. CTest runs these
// under the verifier, with each STILLPOINT_MODE.
class Generations : public testing::Test {
 protected:
  static constexpr std::size_t small_count = 40'000, large_words = MiB;

  void grow_old() {
    small = new_slots(small_count);
    for (std::size_t index = 0; index < small_count; ++index) small[index] = new_slots(7);
    large = new_slots(large_words);
    collect();
    await_collections(2, 500);
  }

  void** old_slot(std::size_t index) {
    const std::size_t scattered = index * 7919 + round * 131;
    return index % 2 ? &large[scattered % large_words]
                     : static_cast<void**>(small[scattered % small_count]) + 1;
  }

  void expect_stores_to_be_seen(const std::function<void(void**, void*)>& store =
                                    [](void** slot, void* object) { *slot = object; }) {
    for (const std::size_t last = round + 2; round < last; ++round) {
      const Batch young([&](std::size_t index, char* object) { store(old_slot(index), object); });
      await_collections(2, 500);
      churn(64 * KiB);
      EXPECT_TRUE(is_intact(young));
    }
  }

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

  static inline void** small;
  static inline void** large;
  std::size_t round = 0;
};

TEST_F(Generations, ThePinnedModeIsUsedAndSeesStores) {
  grow_old();
  expect_stores_to_be_seen();
  const stillpoint_gc_stats stats = statistics();
  if (stats.tracking_unavailable) GTEST_SKIP() << stats.tracking_unavailable;
  const char* setting = std::getenv("STILLPOINT_MODE");
  const std::string mode = setting ? setting : "";
  EXPECT_GT(stats.full_collections, 0u);
  EXPECT_TRUE(mode != "minor" || stats.minor_collections > 0);
  EXPECT_TRUE(mode != "concurrent" || stats.concurrent_collections > 0);
  EXPECT_TRUE(mode != "full" || stats.minor_collections + stats.concurrent_collections == 0);
}

TEST_F(Generations, AnExplicitCollectionIsComplete) {
  grow_old();
  const Batch old(static_slots);
  await_collections(3, 500);
  churn(MiB);
  std::fill_n(static_slots, batch_size, nullptr);
  EXPECT_TRUE(dies(old));
}

TEST_F(Generations, HooksArePairedAndMarkProceduresRunInEveryStop) {
  static std::atomic<bool> started, stopped, marked;
  static std::atomic<int> unpaired, while_running, missed;
  static std::vector<void*> outside(batch_size);
  static const GC_push_other_roots_proc previous = (GC_init(), GC_get_push_other_roots());
  const GC_mark_proc mark = [](GC_word*, GC_ms_entry* top, GC_ms_entry* limit, GC_word) {
    while_running += !stopped;
    marked = true;
    for (void*& slot : outside) top = GC_MARK_AND_PUSH(slot, top, limit, &slot);
    return top;
  };
  const unsigned kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark), 0), 0, 1);
  static_slots[0] = GC_generic_malloc(16, static_cast<int>(kind));
  GC_set_start_callback([] { unpaired += started.exchange(true); });
  GC_set_push_other_roots([] { unpaired += !started.exchange(false), previous(); });
  GC_set_on_collection_event([](GC_EventType event) {
    if (event == GC_EVENT_POST_STOP_WORLD || event == GC_EVENT_PRE_START_WORLD) {
      stopped = event == GC_EVENT_POST_STOP_WORLD;
    }
    if (event == GC_EVENT_POST_START_WORLD) unpaired += started;
    if (event == GC_EVENT_END) missed += !marked.exchange(false);
  });
  grow_old();
  for (int repeat = 0; repeat < 3; ++repeat)
    hold_in(outside.data(), [] { await_collections(2, 500); });
  EXPECT_EQ(unpaired, 0);
  EXPECT_EQ(while_running, 0);
  EXPECT_EQ(missed, 0);
}

TEST_F(Generations, NoMarkProcedureRunsOnAnObjectThatWasFinalized) {
  static std::size_t finalized, marked_afterwards;
  const GC_mark_proc mark = [](GC_word* object, GC_ms_entry* top, GC_ms_entry*, GC_word) {
    marked_afterwards += object[1] == 1;
    return top;
  };
  const GC_finalization_proc finalize = [](void* object, void*) {
    ++finalized;
    static_cast<GC_word*>(object)[1] = 1;
  };
  grow_old();
  const unsigned kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark), 0), 0, 1);
  for_batch([&](std::size_t) {
    GC_register_finalizer_no_order(GC_generic_malloc(24, static_cast<int>(kind)), finalize, nullptr,
                                   nullptr, nullptr);
  });
  collect();
  scrub_stack();
  await_collections(1, 500);
  EXPECT_TRUE(nearly_all(finalized));
  EXPECT_LE(marked_afterwards, stragglers);
}

TEST_F(Generations, ALinkInsideADisclaimedObjectGoesWithIt) {
  static const GC_finalizer_closure closure{[](void*, void*) {}, nullptr};
  grow_old();
  GC_init_finalized_malloc();
  std::vector<void**> links(batch_size);
  int kind = 0;
  const Batch targets([&](std::size_t index, char* target) {
    links[index] = static_cast<void**>(GC_finalized_malloc(24, &closure));
    kind = GC_get_kind_and_size(links[index], nullptr);
    static_slots[index] = *links[index] = target;
    GC_general_register_disappearing_link(links[index], target);
  });
  const auto count_freed = [&] {
    return std::ranges::count_if(links, [&](void** link) {
      const bool freed = !GC_base(link) || GC_get_kind_and_size(link, nullptr) != kind;
      EXPECT_FALSE(freed && GC_unregister_disappearing_link(link));
      return freed;
    });
  };
  collect();  // Shows them to their closure, and makes the links old.
  await_collections(2, 500);
  without_traces(count_freed);
  collect();
  EXPECT_TRUE(nearly_all(count_freed()));
}

TEST_F(Generations, AWeakLinkReadWithoutTheLockGivesALiveObject) {
  grow_old();
  std::vector<void*> links(1000);
  std::size_t turn = 0;
  const Background reader([&] {
    void*& link = links[++turn % links.size()];
    void*& strong = *old_slot(turn % 64);
    ASSERT_TRUE(!strong || filled_with(strong, 48, 3));
    if (void* revived = std::atomic_ref(link).load()) {
      strong = revived;
      return;
    }
    void* object = link = std::memset(GC_malloc_atomic(48), 3, 48);
    GC_general_register_disappearing_link(&link, object);
  });
  await_collections(10);
}

TEST_F(Generations, MarksAreFinalAtTheirEndEvent) {
  static int events, unmarked;
  grow_old();
  GC_set_on_collection_event([](GC_EventType event) {
    if (event != GC_EVENT_MARK_END) return;
    ++events;
    unmarked += !GC_is_marked(small[0]) + !GC_is_marked(small[small_count - 1]);
  });
  GC_enable_incremental();
  GC_start_incremental_collection();
  await_collections(2, 500);
  EXPECT_GE(events, 2);
  EXPECT_EQ(unmarked, 0);
}

TEST_F(Generations, FreedMemoryIsReusedWhenDisabledInMidCycle) {
  grow_old();
  GC_enable_incremental();
  GC_start_incremental_collection();
  GC_disable();
  const std::size_t before = GC_get_heap_size();
  for (int count = 0; count < 500; ++count) GC_free(GC_malloc_atomic(MiB));
  EXPECT_LT(GC_get_heap_size(), before + 32 * MiB);
  GC_enable();
  expect_stores_to_be_seen();
}

TEST_F(Generations, BothSidesOfAForkMutate) { expect_both_sides_to_work(fork); }

TEST_F(Generations, BothSidesOfARawCloneMutate) {
  expect_both_sides_to_work(
      [] { return static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)); });
}

TEST_F(Generations, ADaemonClosesAndReusesEveryDescriptor) {
  grow_old();
  for (const char* path : {"/dev/null", "/proc/self/pagemap"}) {
    const Batch before([&](std::size_t index, char* object) { *old_slot(index) = object; });
    ++round;
    closefrom(3);
    std::vector<int> own(20);
    for (int& descriptor : own) descriptor = open(path, O_RDONLY);
    expect_stores_to_be_seen();
    EXPECT_TRUE(is_intact(before));
    for (const int descriptor : own) EXPECT_EQ(fcntl(descriptor, F_GETFD), 0) << "it was closed";
  }
}

TEST_F(Generations, TheKernelStoresPointersIntoOldObjects) {
  grow_old();
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  expect_stores_to_be_seen([&](void** slot, void* object) {
    const ssize_t written = write(ends[1], &object, sizeof object);
    EXPECT_EQ(read(ends[0], slot, sizeof object), written);
  });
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

TEST_F(Generations, MemoryIsReturnedAndReused) {
  for (int life = 0; life < 2; ++life) {
    without_traces([&] { grow_old(), expect_stores_to_be_seen(); });
    small = large = nullptr;
    GC_gcollect_and_unmap();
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
