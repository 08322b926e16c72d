#include <gtest/gtest.h>
#include <stillpoint/memory.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>
#include <stillpoint/written_pages.hpp>

#include <atomic>
#include <cstring>
#include <thread>
#include <utility>
#include <vector>

#include "windows/support.hpp"

namespace stillpoint {
namespace {

using namespace std::chrono_literals;
using namespace windows_test;

constexpr std::size_t kMiB = 1 << 20;

DWORD state_at(Address address) {
  MEMORY_BASIC_INFORMATION facts{};
  VirtualQuery(pointer_to(address), &facts, sizeof facts);
  return facts.State;
}

// Ten MiB around a boundary between two of the system's reservations.
AddressRange vacant_range() {
  const std::size_t unit = sizeof(Address) == 8 ? 1024 * kMiB : 8 * kMiB;
  const Address middle = find_vacant_range(2 * unit).begin + unit;
  return {middle - 4 * kMiB, middle + 6 * kMiB};
}

TEST(Memory, PlacedPagesAreCommittedSinglyAndNeverOverOthers) {
  const AddressRange range = vacant_range();
  const AddressRange page{range.begin, range.begin + page_size()};
  ASSERT_EQ(map_pages_at(page), Placement::kMapped);
  EXPECT_EQ(state_at(page.end), DWORD{MEM_RESERVE});
  EXPECT_EQ(map_pages_at(range), Placement::kOccupied);
  ASSERT_EQ(map_pages_at({page.end, range.end}), Placement::kMapped);
  std::memset(pointer_to(range.begin), 1, range.size());
  unmap_pages(pointer_to(range.begin), range.size());
  EXPECT_EQ(state_at(range.begin), DWORD{MEM_FREE});
  EXPECT_EQ(state_at(range.end - 1), DWORD{MEM_FREE});

  ASSERT_NE(VirtualAlloc(pointer_to(range.end - kMiB), kMiB, MEM_RESERVE, PAGE_NOACCESS), nullptr);
  EXPECT_EQ(map_pages_at(range), Placement::kOccupied) << "another's reservation";
  EXPECT_EQ(state_at(range.begin), DWORD{MEM_FREE});
  EXPECT_EQ(map_pages_at({Address{0} - 4 * kMiB, Address{0} - 2 * kMiB}), Placement::kOccupied);
}

TEST(Memory, ARefusedCommitmentLeavesNothingBehind) {
  static int commits_left = 1;
  const AddressRange range = vacant_range();
  const Replacement refusal(
      "VirtualAlloc", +[](void* at, SIZE_T bytes, DWORD kind, DWORD protection) WINAPI -> void* {
        if (kind != MEM_COMMIT || commits_left-- > 0)
          return VirtualAlloc(at, bytes, kind, protection);
        SetLastError(ERROR_COMMITMENT_LIMIT);
        return nullptr;
      });
  EXPECT_EQ(map_pages_at(range), Placement::kNoMemory);
  for (Address at = range.begin; at < range.end; at += kMiB)
    EXPECT_EQ(state_at(at), DWORD{MEM_FREE});
}

TEST(Memory, DiscardedPagesAreZeroAndKeepTheirAccess) {
  const AddressRange range = vacant_range();
  ASSERT_EQ(map_pages_at(range, PageAccess::kReadWriteExecute), Placement::kMapped);
  char* bytes = pointer_to<char>(range.begin);
  std::memset(bytes, 1, range.size());
  SetLastError(77);
  ASSERT_TRUE(discard_pages({range.begin + page_size(), range.end}));
  EXPECT_EQ(GetLastError(), 77U);
  EXPECT_EQ(std::count(bytes, bytes + range.size(), 1), static_cast<std::ptrdiff_t>(page_size()));
  MEMORY_BASIC_INFORMATION facts{};
  VirtualQuery(pointer_to(range.end - 1), &facts, sizeof facts);
  EXPECT_EQ(facts.Protect, DWORD{PAGE_EXECUTE_READWRITE});
}

TEST(WrittenPages, ReportsExactlyWhatWasWrittenAcrossReservations) {
  const AddressRange range = vacant_range();
  WrittenPages::prepare(range, true);
  ASSERT_EQ(map_pages_at(range), Placement::kMapped);
  WrittenPages pages;
  ASSERT_EQ(pages.open(true), nullptr);
  ASSERT_TRUE(pages.watch(range) && pages.protect(range));
  std::vector<Address> written;
  for (Address page = range.begin; page < range.end; page += page_size()) {
    if (page / page_size() % 5 == 0) continue;
    *pointer_to<char>(page + 9) = 1;
    written.push_back(page);
  }
  const auto ask = [&](auto question) {
    std::vector<Address> found;
    EXPECT_TRUE((pages.*question)(range, [&](AddressRange run) {
      for (; !run.empty(); run.begin += page_size()) found.push_back(run.begin);
    }));
    return found;
  };
  EXPECT_EQ(ask(&WrittenPages::find_written), written);
  EXPECT_EQ(ask(&WrittenPages::take_written), written);
  EXPECT_EQ(ask(&WrittenPages::find_written), std::vector<Address>{});
  EXPECT_FALSE(pages.watch(AddressRange::of(map_pages(kMiB), kMiB))) << "not made for it";
}

TEST(System, FollowsAffinityAndTheJobsLimits) {
  EXPECT_EQ(usable_cpu_count(), std::thread::hardware_concurrency());
  if (under_wine()) {
    EXPECT_FALSE(memory_limit());
  }
  {
    // Wine enforces no limit of a job, and reports none.
    const Replacement job(
        "QueryInformationJobObject",
        +[](HANDLE, JOBOBJECTINFOCLASS question, void* answer, DWORD, DWORD*) WINAPI -> BOOL {
          if (question == JobObjectCpuRateControlInformation) {
            auto& rate = *static_cast<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION*>(answer);
            rate.ControlFlags =
                JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
            rate.CpuRate = 1;
            return TRUE;
          }
          auto& limits = *static_cast<JOBOBJECT_EXTENDED_LIMIT_INFORMATION*>(answer);
          limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_JOB_MEMORY;
          limits.JobMemoryLimit = 500 * kMiB;
          limits.ProcessMemoryLimit = kMiB;  // Without its flag.
          return TRUE;
        });
    EXPECT_EQ(usable_cpu_count(), 1U);
    EXPECT_EQ(address_space_limit(), 500 * kMiB);
    EXPECT_EQ(memory_limit().value_or(MemoryLimit{}).limit, 500 * kMiB);
  }
  ASSERT_TRUE(SetProcessAffinityMask(GetCurrentProcess(), 1));
  EXPECT_EQ(usable_cpu_count(), 1U);
}

TEST(Waits, ACrowdOnOneWordIsWokenInTheNumbersAskedFor) {
  constexpr int kCount = 40;
  std::atomic<std::uint32_t> word = 0;
  std::atomic<int> waits_begun = 0;
  std::vector<std::jthread> crowd;
  crowd.reserve(kCount);
  for (int index = 0; index < kCount; ++index) {
    crowd.emplace_back([&] {
      while (word == 0) ++waits_begun, wait_on_address(word, 0);
    });
  }
  while (waits_begun < kCount) Sleep(1);
  const int before = waits_begun;
  int asked = 0;
  for (; waits_begun < before + 3; Sleep(20)) wake_some(word, 3), asked += 3;
  // A few may wake for no reason.
  EXPECT_LE(waits_begun - before, asked + kCount / 4);
  wait_on_address(word, 0, 2ms);
  word = 1;
  wake_all(word);
}

// With WaitOnAddress itself this hangs.
TEST(Waits, NeedNothingThatASuspendedWaiterOrWakerHolds) {
  static std::atomic<std::uint32_t> word;
  std::atomic<bool> quit = false;
  HANDLE busy = start_plain_thread([&] {
    while (!quit) wake_all(word), wait_on_address(word, 1);
  });
  for (int round = 0; round < 300; ++round) {
    CONTEXT context{};
    context.ContextFlags = CONTEXT_CONTROL;
    SuspendThread(busy);
    ASSERT_TRUE(GetThreadContext(busy, &context));
    wake_all(word);
    wait_on_address(word, 1);
    ResumeThread(busy);
    if (round % 4 == 0) Sleep(1);
  }
  quit = true;
  join(busy);
}

TEST(Mutex, ExcludesAndKeepsTheLastError) {
  Mutex mutex;
  int count = 0;
  const auto add = [&] {
    SetLastError(77);
    for (int turn = 0; turn < 100'000; ++turn) {
      const ScopedLock lock(mutex);
      ++count;
    }
    EXPECT_EQ(GetLastError(), 77U);
  };
  {
    const std::jthread threads[] = {std::jthread(add), std::jthread(add), std::jthread(add)};
  }
  EXPECT_EQ(count, 300'000);
}

// Each side writes its flag and reads the other's. One has no fence, and both must never miss.
TEST(ProcessBarrier, OrdersAThreadThatHasNoFence) {
  // Sharing a cache line would order them.
  alignas(cpu::kCacheLineBytes) static std::atomic<std::int64_t> fast;
  alignas(cpu::kCacheLineBytes) static std::atomic<int> slow;
  alignas(cpu::kCacheLineBytes) static std::atomic<std::int64_t> fast_at_first_sight;
  ASSERT_TRUE(enable_process_barrier());
  const std::jthread unfenced([] {
    int seen = 0;
    for (std::int64_t count = 1; seen >= 0; ++count) {
      fast.store(count, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      const int now = slow.load(std::memory_order_relaxed);
      if (std::exchange(seen, now) != now) fast_at_first_sight = count;
    }
  });
  const auto began = monotonic_time();
  for (int round = 1; monotonic_time() - began < 300ms; ++round) {
    slow.store(round, std::memory_order_relaxed);
    process_barrier();
    const std::int64_t visible = fast.load(std::memory_order_relaxed);
    while (fast_at_first_sight == 0) yield_cpu();
    EXPECT_LE(fast_at_first_sight.exchange(0), visible + 1);
  }
  slow = -1;
}

}  // namespace
}  // namespace stillpoint
