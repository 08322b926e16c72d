// What can break a collector on Windows.
#include "windows/support.hpp"

#include <psapi.h>

#include <mutex>

#include "libgc/robustness.hpp"

namespace libgc_test {

using namespace windows_test;

std::vector<Place> places_of_this_system() {
  const auto on_fiber = [](const Action& wait) {
    hold_batch_during([&] { on_system_fiber([&](void*) { hold_batch_during(wait); }); });
  };
  return {{"SystemFiber", on_fiber}};
}

std::size_t resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.WorkingSetSize;
}

void under_loaders_lock(const Action& action) {
  static std::mutex turn;  // The library is unloaded only when nobody else has it loaded.
  const std::scoped_lock lock(turn);
  inside_dll_main(action);
}

void give_new_threads_small_stacks() {}
void expect_to_pass_in_child(const Action& action) { action(); }

namespace {

TEST_F(Generations, TrackingCallsFailPartWay) {
  static std::atomic<int> calls;
  grow_old();
  const Replacement failing(
      "GetWriteWatch",
      +[](DWORD flags, void* start, SIZE_T bytes, void** pages, ULONG_PTR* count, DWORD* page_bytes)
           WINAPI -> UINT {
        const UINT result = GetWriteWatch(flags, start, bytes, pages, count, page_bytes);
        return ++calls % 5 == 0 ? 1 : result;
      });
  for (int repeat = 0; repeat < 3; ++repeat) expect_stores_to_be_seen();
}

// Wine enforces no limit of a job, so it is played here.
TEST(Memory, UnderAJobsLimitItCollectsHarder) {
  static constexpr std::size_t limit = 128 * MiB;
  const Replacement job(
      "QueryInformationJobObject",
      +[](HANDLE, JOBOBJECTINFOCLASS question, void* answer, DWORD, DWORD*) WINAPI -> BOOL {
        if (question != JobObjectExtendedLimitInformation) return FALSE;
        auto& limits = *static_cast<JOBOBJECT_EXTENDED_LIMIT_INFORMATION*>(answer);
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY;
        limits.ProcessMemoryLimit = limit;
        return TRUE;
      });
  GC_set_free_space_divisor(1);  // Left alone, this would treble the heap.
  void* list = linked_list(64 * MiB);
  churn(200 * MiB, 1000);
  EXPECT_LT(GC_get_heap_size(), limit);
  GC_reachable_here(list);
}

}  // namespace
}  // namespace libgc_test
