// libgc's ways of knowing threads on Windows, and collecting around the loader.
#include "windows/support.hpp"

#include <atomic>
#include <memory>
#include <thread>

#include "libgc/batch.hpp"

// This comes last, so that it sees the thread settings above.
#include <stillpoint/gc.h>

namespace libgc_test {
namespace {

using namespace windows_test;

// Makes a batch, of which the result is the only root.
void* boxed(std::unique_ptr<Batch>& batch) {
  void** box = new_slots(batch_size);
  batch = std::make_unique<Batch>(box);
  return box;
}

template <class Result>
Result WINAPI hold_argument(void* box) {
  EXPECT_TRUE(GC_thread_is_registered());
  hold_batch_during([] { collect(), churn(100 * KiB); });
  EXPECT_TRUE(filled_with(static_cast<void**>(box)[batch_size - 1], 48, Batch::pattern));
  std::is_same_v<Result, DWORD> ? GC_ExitThread(7) : GC_endthreadex(7);
  return 0;
}

TEST(WindowsThreads, AnArgumentIsARootUntilTheThreadRuns) {
  const std::function<HANDLE(void*)> creators[] = {
      [](void* box) {
        return GC_CreateThread(nullptr, 0, hold_argument<DWORD>, box, CREATE_SUSPENDED, nullptr);
      },
      [](void* box) {
        return pointer(
            GC_beginthreadex(nullptr, 0, hold_argument<unsigned>, box, CREATE_SUSPENDED, nullptr));
      }};
  for (const auto& create : creators) {
    std::unique_ptr<Batch> batch;
    HANDLE thread = nullptr;
    without_traces([&] { thread = create(boxed(batch)); });
    EXPECT_TRUE(survives(*batch));
    ResumeThread(thread);
    EXPECT_EQ(join(thread), 7U);
    EXPECT_TRUE(dies(*batch));
  }
}

TEST(WindowsThreads, APthreadsResultIsARootUntilItIsJoinedOrDetached) {
  static std::unique_ptr<Batch> batch;
  for (const bool joins : {true, false}) {
    pthread_t thread{};
    ASSERT_EQ(GC_pthread_create(&thread, nullptr, [](void*) { return boxed(batch); }, nullptr), 0);
    WaitForSingleObject(pthread_gethandle(thread), INFINITE);
    EXPECT_TRUE(survives(*batch));
    EXPECT_EQ(joins ? GC_pthread_join(thread, nullptr) : GC_pthread_detach(thread), 0);
    EXPECT_TRUE(dies(*batch));
  }
}

TEST(WindowsThreads, ATerminatedOneIsForgotten) {
  static Rendezvous rendezvous;
  static std::unique_ptr<Batch> batch;
  const auto body = [](void*) WINAPI -> DWORD {
    void* volatile box = boxed(batch);
    rendezvous.wait();
    Sleep(INFINITE);
    return box != nullptr;
  };
  HANDLE thread = GC_CreateThread(nullptr, 0, body, nullptr, 0, nullptr);
  rendezvous.collect_meanwhile();
  EXPECT_TRUE(survives(*batch));
  TerminateThread(thread, 1);
  join(thread);
  EXPECT_TRUE(dies(*batch));
}

std::size_t committed_bytes() {
  std::size_t total = 0;
  MEMORY_BASIC_INFORMATION region;
  for (char* at = nullptr; VirtualQuery(at, &region, sizeof region) != 0; at += region.RegionSize) {
    if (region.State == MEM_COMMIT) total += region.RegionSize;
  }
  return total;
}

TEST(WindowsThreads, ShortLivedOnesPassTheirCachesOnWithoutACollection) {
  GC_INIT();
  GC_disable();
  const auto live = [](int lives) {
    while (lives-- > 0) join(start_plain_thread([] { GC_reachable_here(GC_malloc(16)); }));
    return committed_bytes();
  };
  const std::size_t before = live(10);
  EXPECT_LT(live(100), before + 3 * MiB);
}

TEST(Discovery, FindsThreadsThatNeverCallTheCollectorAndMarksInParallel) {
  GC_set_markers_count(2);
  GC_use_threads_discovery();
  GC_INIT();
  EXPECT_EQ(GC_get_parallel(), 1);
  static Latch release(1);
  const auto body = [](void* box) WINAPI -> DWORD {
    release.wait();
    return GC_thread_is_registered() && filled_with(*static_cast<void**>(box), 48, 5);
  };
  std::vector<HANDLE> threads(520);  // More than libgc's table holds.
  for (HANDLE& thread : threads) {
    void** box = new_slots(1);
    *box = std::memset(GC_malloc_atomic(48), 5, 48);
    thread = CreateThread(nullptr, 0, body, box, 0, nullptr);
    ASSERT_NE(thread, nullptr);
    if (&thread == &threads[20]) collect(), churn(64 * KiB);
  }
  collect();
  churn(MiB);
  release.count_down();
  for (HANDLE thread : threads) EXPECT_EQ(join(thread), 1U);
}

TEST(Loader, ADllMainMayCollect) {
  GC_allow_register_threads();
  inside_dll_main([] { hold_batch_during([] { await_collections(3); }); });
}

TEST(Loader, ADllMainMayWaitForAThreadThatCollects) {
  GC_allow_register_threads();
  void* volatile large = GC_malloc(32 * MiB);  // Worth a helper.
  Rendezvous rendezvous;
  std::thread waiter(
      [&] { inside_dll_main([&] { hold_batch_during([&] { rendezvous.wait(); }); }); });
  rendezvous.collect_meanwhile();
  waiter.join();
  GC_reachable_here(large);
}

// ExitProcess kills the other threads wherever they are, and only then runs each DllMain.
void exit_while(const std::function<void()>& other_thread) {
  static Latch started(1);
  HMODULE library = LoadLibraryW(L"windows_hook.dll");
  const auto at_exit = [](const void*) {
    hold_batch_during(collect);
    std::fputs("collected", stderr);
    std::fflush(stderr);
  };
  function_in<void(void (*)(const void*), const void*)>(library, "run_at_detach")(at_exit, nullptr);
  GC_allow_register_threads();
  void* volatile large = GC_malloc(32 * MiB);
  collect();
  start_plain_thread([&] {
    other_thread();
    started.count_down();
    Sleep(INFINITE);
  });
  started.wait();
  GC_reachable_here(large);
  ExitProcess(9);
}

TEST(Loader, ADllMainMayCollectAtExitAndNeverHangs) {
  EXPECT_EXIT(exit_while([] { churn(KiB); }), testing::ExitedWithCode(9), "collected");
  EXPECT_EXIT(exit_while([] { churn(KiB), GC_alloc_lock(); }), testing::ExitedWithCode(9), "^$");
}

TEST(Allocation, InlineFromAnotherModule) {
  int without_a_call = 0;
  for (int count = 0; count < 100'000; ++count) {
    void* object = stillpoint_gc_try_tiny(24, 1);
    without_a_call += object != nullptr;
    if (object == nullptr) object = stillpoint_gc_malloc(24);
    ASSERT_EQ(GC_base(object), object);
  }
  EXPECT_GT(without_a_call, 90'000);
}

}  // namespace
}  // namespace libgc_test
