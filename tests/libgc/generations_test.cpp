// What minor and concurrent collections must never break. For ours alone.
#include <unistd.h>

#include "libgc/robustness.hpp"

namespace libgc_test {
namespace {

void* static_slots[batch_size];

void begin_marking() {
  GC_enable_incremental();
  GC_start_incremental_collection();
}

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
  begin_marking();
  await_collections(2, 500);
  EXPECT_GE(events, 2);
  EXPECT_EQ(unmarked, 0);
}

TEST_F(Generations, FreedMemoryIsReusedWhenDisabledInMidCycle) {
  grow_old();
  begin_marking();
  GC_disable();
  const std::size_t before = GC_get_heap_size();
  for (int count = 0; count < 500; ++count) GC_free(GC_malloc_atomic(MiB));
  EXPECT_LT(GC_get_heap_size(), before + 32 * MiB);
  GC_enable();
  expect_stores_to_be_seen();
}

TEST_F(Generations, TheKernelStoresPointersIntoOldObjects) {
  grow_old();
  int ends[2];
  ASSERT_EQ(make_pipe(ends), 0);
  expect_stores_to_be_seen([&](void** slot, void* object) {
    const ssize_t written = write(ends[1], &object, sizeof object);
    EXPECT_EQ(read(ends[0], slot, sizeof object), written);
  });
}

TEST_F(Generations, MemoryIsReturnedAndReused) {
  for (int life = 0; life < 2; ++life) {
    without_traces([&] { grow_old(), expect_stores_to_be_seen(); });
    small = large = nullptr;
    GC_gcollect_and_unmap();
  }
}

// A mark procedure may follow memory that the program frees as it retires the object.
class GenerationsWithAProcedure : public Generations {
 protected:
  void SetUp() override {
    grow_old();
    const GC_mark_proc mark = [](GC_word* object, GC_ms_entry* top, GC_ms_entry*, GC_word) {
      marked_once_retired += object[1] == 1;
      return top;
    };
    kind =
        static_cast<int>(GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark), 0), 0, 1));
  }

  static void retire(void* object, void* = nullptr) {
    ++retired;
    static_cast<GC_word*>(object)[1] = 1;
  }

  void drop_finalizable_batch() const {
    for_batch([&](std::size_t) {
      GC_register_finalizer_no_order(GC_generic_malloc(24, kind), retire, nullptr, nullptr,
                                     nullptr);
    });
    collect();
  }

  static void expect_the_retired_to_be_left_alone() {
    scrub_stack();
    await_collections(1, 500);
    EXPECT_TRUE(nearly_all(retired));
    EXPECT_LE(marked_once_retired, stragglers);
  }

  static inline std::size_t retired, marked_once_retired;
  int kind = 0;
};

TEST_F(GenerationsWithAProcedure, ItSkipsWhatWasFinalized) {
  drop_finalizable_batch();
  expect_the_retired_to_be_left_alone();
}

TEST_F(GenerationsWithAProcedure, ItSkipsWhatWasFinalizedInMidCycle) {
  GC_set_finalize_on_demand(1);
  drop_finalizable_batch();
  begin_marking();
  without_traces(GC_invoke_finalizers);
  expect_the_retired_to_be_left_alone();
}

TEST_F(GenerationsWithAProcedure, ItSkipsWhatWasDisclaimed) {
  GC_register_disclaim_proc(kind, [](void* object) { return retire(object), 0; }, 0);
  for_batch([&](std::size_t) { GC_reachable_here(GC_generic_malloc(24, kind)); });
  collect();
  expect_the_retired_to_be_left_alone();
}

TEST_F(GenerationsWithAProcedure, ItSkipsLargeObjectsThatWereFreedInMidCycle) {
  for_batch([&](std::size_t index) { static_slots[index] = GC_generic_malloc(48 * KiB, kind); });
  begin_marking();
  for (void*& object : static_slots) retire(object), GC_free(std::exchange(object, nullptr));
  expect_the_retired_to_be_left_alone();
}

// Word 0 of a freed object links it to another, which must never be read as its type.
TEST_F(Generations, FreedGcjObjectsKeepNoLinkToReusedMemory) {
  static GC_word type[2] = {0, GC_DS_LENGTH};
  constexpr std::size_t bytes = 4000;
  grow_old();
  GC_init_gcj_malloc(0, nullptr);
  for_batch([](std::size_t index) { static_slots[index] = GC_gcj_malloc(bytes, type); });
  collect();
  for_batch(
      [](std::size_t index) { *static_cast<void**>(small[index]) = GC_gcj_malloc(bytes, type); });
  for_batch([](std::size_t index) {
    GC_free(std::exchange(*static_cast<void**>(small[index]), nullptr));
    GC_free(static_slots[index]);  // The stale pointer keeps it marked.
  });
  // Read as a descriptor, this garbage names a procedure that does not exist, which aborts.
  for (const GC_word goal = GC_get_gc_no() + 3; GC_get_gc_no() < goal;) {
    GC_reachable_here(std::memset(GC_malloc_atomic(bytes), 0x22, bytes));
  }
  expect_stores_to_be_seen();
}

}  // namespace
}  // namespace libgc_test
