// Ordinary programs that break libgc: odd places for a pointer, and sheer size. For ours alone.
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <optional>

#include "emulator.hpp"
#include "libgc/robustness.hpp"
#include "os/thread_local.hpp"
#include "vector_register.hpp"

namespace libgc_test {
namespace {

void* static_slots[batch_size];

thread_local const Action* pending_wait;

void run_on(void* stack, std::size_t bytes, const Action& wait) {
  ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack.ss_sp = stack;
  coroutine.uc_stack.ss_size = bytes;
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

SP_THREAD_LOCAL stillpoint::ThreadLocal<std::array<void*, batch_size>> thread_slots;

void in_thread_local(const Action& wait) { hold_in(thread_slots->data(), wait); }

void in_library_thread_local(const Action& wait) {
  void* library = dlopen(PLUGIN_PATH, RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  hold_in(reinterpret_cast<void** (*)()>(dlsym(library, "plugin_thread_slots"))(), wait);
  EXPECT_STREQ(*static_cast<char**>(dlsym(library, "plugin_greeting")), "loaded");
  dlclose(library);
}

void in_thread_specific_data(const Action& wait) {
  const ThreadKey keys[batch_size];
  const Batch batch([&](std::size_t index, char* object) { keys[index].set(object); });
  wait();
  EXPECT_TRUE(is_intact(batch));
}

void in_blocking_region(const Action& wait) {
  hold_batch_during([&] {
    through(GC_do_blocking,
            [&] { through(GC_call_with_gc_active, [&] { hold_batch_during(wait); }); });
  });
}

const std::vector<Place> places = [] {
  std::vector<Place> all = places_of_this_system();
  all.insert(all.end(), {
                            {"Stack", hold_batch_during},
                            {"MallocCoroutine", on_malloc_coroutine},
                            {"HeapCoroutine", on_heap_coroutine},
                            {"ScannedHeapCoroutine", on_scanned_coroutine},
                            {"RootedCoroutine", on_rooted_coroutine},
                            {"ThreadLocal", in_thread_local},
                            {"LibraryThreadLocal", in_library_thread_local},
                            {"ThreadSpecificData", in_thread_specific_data},
                            {"BlockingRegion", in_blocking_region},
                        });
  return all;
}();

class Survives : public testing::TestWithParam<std::size_t> {};

TEST_P(Survives, WhoeverHoldsAndWhoeverCollects) {
  const auto place = places[GetParam()].hold_during;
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
                         [](const auto& place) { return places[place.param].name; });

TEST(Ordinary, TheOnlyPointerIsInAVectorRegister) {
#if defined(__x86_64__) || defined(__arm__) || defined(VECTOR_REGISTER)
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
#elif defined(__arm__)
    asm volatile(
        "vldm %1, {d0-d2}; mov ip, #1; str ip, [%0]; 1: ldr ip, [%0]; cmp ip, #2; bne 1b" ::"r"(
            &stage),
        "r"(static_slots)
        : "d0", "d1", "d2", "ip", "cc", "memory");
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
    if (kOnWindows || word(id) == GC_word(asked_about)) *stack_pointer = corrected;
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

// Ends a self-registered thread, in one of three ways, without unregistering it.
void leave_without_unregistering(std::size_t way) {
  const auto body = [](void* how) -> void* {
    GC_stack_base bottom{};
    GC_get_stack_base(&bottom);
    GC_register_my_thread(&bottom);
    churn(KiB);
    if (word(how) == 1) pthread_exit(nullptr);
    if (word(how) == 2) pthread_cancel(pthread_self()), pthread_testcancel();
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

void allocate_in_loader() {
  under_loaders_lock([] { churn(96 * KiB); });
}

TEST(Ordinary, TheLoaderRacesWithCollections) {
  GC_INIT();
  const Background collector([] { GC_gcollect(), usleep(100); });
  const Background lister([] { allocate_in_loader(), usleep(100); });
  for (int round = 0; round < 100; ++round) in_library_thread_local([] { churn(16 * KiB); });
  under_loaders_lock([] { hold_batch_during(collect_and_reuse); });
}

TEST(Scale, AHundredThousandRootRanges) {
  std::vector<void*> slots(200'000);
  for (std::size_t n = 0; n < slots.size(); n += 2) GC_add_roots(&slots[n], &slots[n] + 1);
  const Batch batch(slots.data(), 0, 2000);
  EXPECT_TRUE(survives(batch));
  for (std::size_t n = 0; n < slots.size(); n += 2) GC_remove_roots(&slots[n], &slots[n] + 1);
  EXPECT_TRUE(dies(batch));
}

TEST(Scale, TenThousandFibers) {
  constexpr std::size_t stack_bytes = 12 * KiB;
  static ucontext_t scheduler;
  static ucontext_t* current;
  std::vector<ucontext_t> fibers(10'000);
  std::vector<char> stacks(fibers.size() * stack_bytes);
  GC_INIT();
  GC_disable();  // These stacks are too small to collect on.
  char* volatile stack = stacks.data();
  for (ucontext_t& fiber : fibers) {
    getcontext(current = &fiber);
    fiber.uc_stack.ss_sp = stack;
    fiber.uc_stack.ss_size = stack_bytes;
    fiber.uc_link = &scheduler;
    makecontext(&fiber, [] { hold_one_during([] { swapcontext(current, &scheduler); }); }, 0);
    GC_add_roots(stack + stack_bytes - KiB, stack + stack_bytes);
    stack = stack + stack_bytes;
    swapcontext(&scheduler, &fiber);
  }
  GC_enable();
  collect();
  churn(2 * MiB);
  for (ucontext_t& fiber : fibers) swapcontext(&scheduler, &fiber);
}

TEST(Scale, TwoThousandThreads) {
  give_new_threads_small_stacks();
  GC_INIT();
  std::vector<pthread_t> threads(kOnWindows ? kThreadsUnderWine : 2000);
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
  const std::size_t before = resident_bytes();
  for_batch([](std::size_t) { GC_reachable_here(linked_list(MiB)); });
  ASSERT_GT(resident_bytes(), before + 90 * MiB);
  collect();
  const auto returned = [&] { return resident_bytes() < before + 32 * MiB; };
  for (int tenths = 0; tenths < 50 && !returned(); ++tenths) usleep(100'000);
  EXPECT_TRUE(returned()) << resident_bytes() / MiB << " MiB are resident";
}

TEST(Memory, BarelyTouchedBuffersCostOnlyWhatIsTouched) {
  constexpr std::size_t count = 1000;
  void** buffers = new_slots(count);
  const std::size_t before = resident_bytes();
  for (std::size_t index = 0; index < count; ++index) {
    buffers[index] = std::memset(GC_malloc_atomic(256 * KiB), 1, 2 * KiB);
  }
  EXPECT_LT(resident_bytes(), before + 32 * MiB);
  GC_reachable_here(buffers);
}

TEST(Memory, IdleThreadsHoldLittle) {
  SKIP_ON_WINDOWS("runs under Wine, which adds memory of its own for each thread");
  SKIP_UNDER_QEMU("adds memory of its own for each thread");
  GC_INIT();
  const std::size_t before = resident_bytes();
  std::vector<pthread_t> threads(200);
  Latch allocated(static_cast<std::ptrdiff_t>(threads.size())), measured(1);
  for (pthread_t& thread : threads) {
    thread = start_gc_thread([&] {
      for (std::size_t bytes = 8; bytes < 256; bytes += 16) churn(2 * bytes, bytes);
      allocated.count_down();
      measured.wait();
    });
  }
  allocated.wait();
  EXPECT_LT(resident_bytes(), before + 24 * MiB);
  measured.count_down();
  for (const pthread_t thread : threads) GC_pthread_join(thread, nullptr);
}

// All of the above at once, for STILLPOINT_SOAK_STOPS collections.
TEST(Soak, EverythingTogether) {
  const char* setting = std::getenv("STILLPOINT_SOAK_STOPS");
  const GC_word stops = setting ? std::strtoul(setting, nullptr, 10) : 500;
  setenv("STILLPOINT_STRESS", "16", 0);
  // The verifier copies all of a stack whose thread is running on another.
  give_new_threads_small_stacks();
  GC_INIT();
  std::atomic<std::size_t> turn = 0;
  const auto visit_a_place = [&] {
    std::thread([&] {
      places[++turn % std::size(places)].hold_during([] {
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
    hold_one_during(allocate_in_loader);
    usleep(2000);
  });
  const Batch batch(static_slots);
  for (GC_word reached = 0; reached < stops && !HasFailure();) {
    sleep_at_least(std::chrono::milliseconds(50));
    if (std::exchange(reached, GC_get_gc_no()) != reached) set_alarm(60);
    expect_to_pass_in_child([&] { EXPECT_TRUE(survives(batch)); });
  }
}

}  // namespace
}  // namespace libgc_test
