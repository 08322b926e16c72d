// Conformance: finalizers, weak links, control of collections, statistics and threads.
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "emulator.hpp"
#include "libgc/batch.hpp"

namespace libgc_test {
namespace {

using Registrar = decltype(&GC_register_finalizer);

void* static_slots[batch_size];

void** finalizable(Registrar add, std::size_t& counter, void* target = nullptr) {
  void** object = new_slots(4);
  object[1] = target;
  add(object, count_finalization, &counter, nullptr, nullptr);
  return object;
}

class Finalizers : public testing::Test {
 protected:
  void SetUp() override {
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_INIT();
  }

  // A batch of pairs in which the first object points to the second.
  void make_pairs(Registrar add_first, Registrar add_second) {
    for_batch([&](std::size_t) { finalizable(add_first, first, finalizable(add_second, second)); });
  }
  void make_cycles(Registrar add, std::size_t& counter) {
    for_batch([&](std::size_t) {
      void** start = finalizable(add, counter);
      start[1] = finalizable(add, counter, start);
    });
  }
  void make_self_loops(Registrar add, std::size_t& counter) {
    for_batch([&](std::size_t) {
      void** object = finalizable(add, counter);
      object[1] = object;
    });
  }

  std::size_t first = 0;
  std::size_t second = 0;
};

TEST_F(Finalizers, RunOnceAndOnlyForTheUnreachable) {
  for_batch([&](std::size_t n) { static_slots[n] = finalizable(GC_register_finalizer, first); });
  collect();
  EXPECT_EQ(first, 0u);
  std::fill_n(static_slots, batch_size, nullptr);
  for (int round = 0; round < 3; ++round) {
    collect();
    EXPECT_TRUE(nearly_all(first));
  }
}

TEST_F(Finalizers, RunInsideAllocations) {
  for_batch([&](std::size_t) { finalizable(GC_register_finalizer, first); });
  await_collections(4);
  EXPECT_TRUE(nearly_all(first));
}

TEST_F(Finalizers, OrderedOnesTakeACollectionEach) {
  make_pairs(GC_register_finalizer, GC_register_finalizer_ignore_self);
  make_pairs(GC_register_finalizer_ignore_self, GC_register_finalizer_no_order);
  collect();
  EXPECT_TRUE(nearly_all(first, 2));
  EXPECT_EQ(second, 0u);
  collect();
  EXPECT_TRUE(nearly_all(second, 2));
}

TEST_F(Finalizers, UnorderedOnesHoldNothingUp) {
  make_pairs(GC_register_finalizer_no_order, GC_register_finalizer);
  make_cycles(GC_register_finalizer_no_order, first);
  collect();
  EXPECT_TRUE(nearly_all(first, 3));
  EXPECT_TRUE(nearly_all(second));
}

TEST_F(Finalizers, UnreachableOnesWaitForUnorderedOnes) {
  make_pairs(GC_register_finalizer_no_order, GC_register_finalizer_unreachable);
  collect();
  EXPECT_TRUE(nearly_all(first));
  EXPECT_EQ(second, 0u);
  collect();
  EXPECT_TRUE(nearly_all(second));
}

TEST_F(Finalizers, OrderedCyclesNeverRunButSelfLoopsCanBeIgnored) {
  make_cycles(GC_register_finalizer, first);
  make_cycles(GC_register_finalizer_ignore_self, first);
  make_self_loops(GC_register_finalizer, first);
  make_self_loops(GC_register_finalizer_ignore_self, second);
  collect();
  collect();
  EXPECT_EQ(first, 0u);
  EXPECT_TRUE(nearly_all(second));
}

TEST_F(Finalizers, RegistrationReturnsThePreviousOne) {
  GC_finalization_proc old_finalizer = count_finalization;
  void* old_data = this;
  GC_register_finalizer_no_order(static_slots, count_finalization, &first, &old_finalizer,
                                 &old_data);
  EXPECT_TRUE(!old_finalizer && !old_data) << "an address outside the heap is ignored";
  for_batch([&](std::size_t) {
    void** replaced = finalizable(GC_register_finalizer, first);
    GC_register_finalizer_no_order(replaced, count_finalization, &second, &old_finalizer,
                                   &old_data);
    EXPECT_TRUE(old_finalizer == count_finalization && old_data == &first);
    void** removed = finalizable(GC_register_finalizer, first);
    GC_register_finalizer(removed, nullptr, nullptr, nullptr, nullptr);
    GC_register_finalizer(removed, nullptr, nullptr, &old_finalizer, &old_data);
    EXPECT_TRUE(!old_finalizer && !old_data);
  });
  collect();
  EXPECT_EQ(first, 0u);
  EXPECT_TRUE(nearly_all(second));
}

TEST_F(Finalizers, WaitingObjectsKeepTheirReferentsAndData) {
  static std::size_t notified, awaiting, intact;
  const GC_finalizer_notifier_proc notify = [] { notified += GC_malloc(100'000) != nullptr; };
  const GC_await_finalize_proc await = [](void*) { ++awaiting; };
  GC_finalize_on_demand = 1;
  GC_set_finalizer_notifier(notify);
  GC_set_await_finalize_proc(await);
  EXPECT_TRUE(GC_get_finalizer_notifier() == notify && GC_finalizer_notifier == notify &&
              GC_get_await_finalize_proc() == await);
  for_batch([](std::size_t) {
    void** object = new_slots(2);
    object[1] = std::memset(GC_malloc_atomic(48), 1, 48);
    const auto check = [](void* dead, void* data) {
      intact += filled_with(static_cast<void**>(dead)[1], 48, 1) && filled_with(data, 48, 2);
    };
    GC_register_finalizer_no_order(object, check, std::memset(GC_malloc(48), 2, 48), nullptr,
                                   nullptr);
  });
  EXPECT_FALSE(GC_should_invoke_finalizers());
  collect();
  EXPECT_GE(notified, 1u);
  EXPECT_TRUE(nearly_all(awaiting));
  await_collections(2);
  EXPECT_TRUE(GC_should_invoke_finalizers());
  EXPECT_EQ(intact, 0u);
  EXPECT_EQ(static_cast<std::size_t>(GC_invoke_finalizers()), awaiting);
  EXPECT_EQ(intact, awaiting);
  EXPECT_EQ(GC_invoke_finalizers(), 0);
}

TEST_F(Finalizers, MayAllocateCollectAndRenewThemselves) {
  static const GC_finalization_proc renew = [](void* object, void* counter) {
    if (++*static_cast<std::size_t*>(counter) == 1) GC_gcollect();
    churn(KiB);
    GC_register_finalizer_no_order(object, renew, counter, nullptr, nullptr);
  };
  for_batch(
      [&](std::size_t) { GC_register_finalizer(GC_malloc(8), renew, &first, nullptr, nullptr); });
  for (int round = 0; round < 3; ++round) collect();
  EXPECT_GE(first, 3 * (batch_size - stragglers));
}

TEST(Links, ShortOnesClearBeforeRevivalAndLongOnesAfter) {
  std::vector<void*> long_links(batch_size);
  const auto cleared = [&] { return std::count(long_links.begin(), long_links.end(), nullptr); };
  const Batch batch([&](std::size_t index, char* object) {
    long_links[index] = object;
    GC_register_long_link(&long_links[index], object);
    const auto revive = [](void* dead, void* slot) { *static_cast<void**>(slot) = dead; };
    GC_register_finalizer_no_order(object, revive, &static_slots[index], nullptr, nullptr);
  });
  EXPECT_TRUE(dies(batch));
  collect();
  EXPECT_EQ(cleared(), 0);
  std::fill_n(static_slots, batch_size, nullptr);
  collect();
  EXPECT_TRUE(nearly_all(cleared()));
}

void check_link_table(int (*add)(void**, const void*), int (*move)(void**, void**),
                      int (*remove)(void**)) {
  std::vector<void*> links(3 * batch_size, pointer(1));
  for_batch([&](std::size_t index) {
    void **from = &links[3 * index], **to = from + 1, **other = from + 2;
    void* doomed = GC_malloc(8);
    EXPECT_EQ(move(from, to), GC_NOT_FOUND);
    EXPECT_EQ(add(from, static_slots[index] = GC_malloc(8)), GC_SUCCESS);
    EXPECT_EQ(add(from, doomed), GC_DUPLICATE) << "and the target changes";
    EXPECT_EQ(add(other, doomed), GC_SUCCESS);
    EXPECT_EQ(move(from, from), GC_SUCCESS);
    EXPECT_EQ(move(from, other), GC_DUPLICATE);
    EXPECT_EQ(move(from, to), GC_SUCCESS);
    EXPECT_EQ(remove(from), 0);
    EXPECT_EQ(remove(other), 1);
  });
  collect();
  std::size_t cleared = 0;
  for (std::size_t index = 0; index < links.size(); index += 3) {
    EXPECT_TRUE(links[index] && links[index + 2]);
    cleared += !links[index + 1];
    EXPECT_EQ(remove(&links[index + 1]), links[index + 1] != nullptr) << "clearing unregisters";
  }
  EXPECT_TRUE(nearly_all(cleared));
}

TEST(Links, AreRetargetedMovedAndRemoved) {
  GC_INIT();
  check_link_table(GC_general_register_disappearing_link, GC_move_disappearing_link,
                   GC_unregister_disappearing_link);
  check_link_table(GC_register_long_link, GC_move_long_link, GC_unregister_long_link);
}

TEST(Links, VanishWithTheObjectThatHoldsThem) {
  std::vector<void**> links(batch_size);
  for_batch([&](std::size_t index) {
    links[index] = static_cast<void**>(GC_malloc_atomic(48)) + 1;
    GC_general_register_disappearing_link(links[index], static_slots[index] = GC_malloc(8));
  });
  collect();
  EXPECT_TRUE(nearly_all(std::count_if(links.begin(), links.end(), [](void** link) {
    return GC_unregister_disappearing_link(link) == 0;
  })));
}

TEST(Links, CanBeTiedToTheirOwnHolder) {
  static std::size_t cleared;
  for_batch([](std::size_t) {
    void** object = new_slots(2);
    object[1] = static_slots;
    GC_register_disappearing_link(&object[1]);
    const auto check = [](void* dead, void*) { cleared += !static_cast<void**>(dead)[1]; };
    GC_register_finalizer(object, check, nullptr, nullptr, nullptr);
  });
  collect();
  EXPECT_TRUE(nearly_all(cleared));
}

TEST(Control, DisablingNests) {
  GC_INIT();
  const GC_word before = GC_get_gc_no();
  GC_disable();
  GC_disable();
  GC_enable();
  EXPECT_TRUE(GC_is_disabled() && GC_dont_gc == 1);
  churn(32 * MiB, 1000);
  GC_gcollect();
  EXPECT_FALSE(GC_try_to_collect([] { return 0; }));
  EXPECT_EQ(GC_get_gc_no(), before);
  GC_enable();
  GC_gcollect();
  EXPECT_EQ(GC_gc_no, before + 1);
}

TEST(Control, AProgramWithoutThreadsMayCallInWhileHoldingTheLock) {
  static void* link;
  GC_INIT();
  for (int round = 0; round < 2000; ++round) {
    through(GC_call_with_alloc_lock, [] {
      EXPECT_EQ(GC_general_register_disappearing_link(&link, GC_malloc(KiB)), GC_SUCCESS);
      EXPECT_EQ(GC_unregister_disappearing_link(&link), 1);
    });
  }
  EXPECT_TRUE(dies(Batch(Batch::Place{})));
}

TEST(Control, AutomaticCollectionCanBeTurnedOffOrPutOff) {
  GC_INIT();
  GC_word before = GC_get_gc_no();
  GC_set_disable_automatic_collection(1);
  churn(16 * MiB, 1000);
  EXPECT_EQ(GC_get_gc_no(), before);
  GC_set_disable_automatic_collection(0);
  GC_set_min_bytes_allocd(40 * MiB);
  GC_gcollect();
  EXPECT_EQ(GC_get_gc_no(), ++before);
  churn(32 * MiB, 1000);
  EXPECT_EQ(GC_get_gc_no(), before);
}

TEST(Control, ExpandingTheHeapPutsOffCollections) {
  static GC_word reported;
  const GC_on_heap_resize_proc hook = [](GC_word bytes) { reported = bytes; };
  GC_INIT();
  GC_set_on_heap_resize(hook);
  EXPECT_TRUE(GC_get_on_heap_resize() == hook && GC_on_heap_resize == hook);
  const GC_word before = GC_get_gc_no();
  ASSERT_TRUE(GC_expand_hp(64 * MiB));
  EXPECT_GE(reported, 64 * MiB);
  EXPECT_GE(GC_get_free_bytes(), 64 * MiB);
  churn(32 * MiB, 1000);
  EXPECT_EQ(GC_get_gc_no(), before);
}

TEST(Control, AnAbandonedCollectionFreesNothing) {
  static int polls_left;
  const GC_stop_func stop = []() -> int { return polls_left-- <= 0; };
  const Batch kept(static_slots), doomed(Batch::Place{});
  const GC_word before = GC_get_gc_no();
  for (const int polls : {0, 1}) {
    polls_left = polls;
    EXPECT_FALSE(GC_try_to_collect(stop));
  }
  const GC_stop_func never = GC_get_stop_func();
  GC_set_stop_func(stop);
  GC_gcollect();
  EXPECT_EQ(GC_get_gc_no(), before);
  EXPECT_TRUE(is_intact(doomed));
  GC_set_stop_func(never);
  EXPECT_TRUE(GC_try_to_collect(never));
  EXPECT_TRUE(dies(doomed));
  EXPECT_TRUE(survives(kept));
}

TEST(Control, IncrementalModeFinishesItsWorkAndLosesNothing) {
  SKIP_UNDER_QEMU("does not say which pages were written");
  GC_INIT();
  EXPECT_FALSE(GC_is_incremental_mode());
  EXPECT_EQ(GC_collect_a_little(), 0);
  GC_enable_incremental();
  EXPECT_TRUE(GC_is_incremental_mode());
  EXPECT_EQ(GC_incremental_protection_needs() & ~GC_PROTECTS_POINTER_HEAP, 0);
  void** holder = new_slots(batch_size);
  GC_gcollect();
  const GC_word before = GC_get_gc_no();
  GC_start_incremental_collection();
  const Batch batch(
      [&](std::size_t n, char* object) { GC_ptr_store_and_dirty(&holder[n], object); });
  GC_change_stubborn(holder);
  GC_end_stubborn_change(holder);
  while (GC_collect_a_little()) {
  }
  EXPECT_GT(GC_get_gc_no(), before);
  await_collections(3);
  EXPECT_TRUE(is_intact(batch));
  GC_reachable_here(holder);
}

TEST(Control, EventsAndHooksComeInOrder) {
  enum { start_callback = 100, roots_hook };
  static std::vector<int> seen;
  static GC_push_other_roots_proc previous;
  const GC_on_collection_event_proc on_event = [](GC_EventType event) { seen.push_back(event); };
  const GC_on_thread_event_proc on_thread = [](GC_EventType event, void*) {
    seen.push_back(event);
  };
  const GC_start_callback_proc on_start = [] {
    GC_noop1(GC_get_total_bytes()), seen.push_back(start_callback);
  };
  GC_INIT();
  Latch running(1), finished(1);
  const pthread_t thread = start_gc_thread([&] { running.count_down(), finished.wait(); });
  running.wait();
  seen.reserve(100);
  previous = GC_get_push_other_roots();
  GC_set_push_other_roots([] { seen.push_back(roots_hook), previous(); });
  GC_set_on_collection_event(on_event);
  GC_set_on_thread_event(on_thread);
  GC_set_start_callback(on_start);
  EXPECT_TRUE(GC_get_on_collection_event() == on_event && GC_get_on_thread_event() == on_thread &&
              GC_get_start_callback() == on_start);
  GC_gcollect();
  EXPECT_EQ(seen,
            (std::vector<int>{
                GC_EVENT_START, start_callback, GC_EVENT_PRE_STOP_WORLD, GC_EVENT_THREAD_SUSPENDED,
                GC_EVENT_POST_STOP_WORLD, GC_EVENT_MARK_START, roots_hook, GC_EVENT_MARK_END,
                GC_EVENT_PRE_START_WORLD, GC_EVENT_THREAD_UNSUSPENDED, GC_EVENT_POST_START_WORLD,
                GC_EVENT_RECLAIM_START, GC_EVENT_RECLAIM_END, GC_EVENT_END}));
  finished.count_down();
  GC_pthread_join(thread, nullptr);
}

TEST(Statistics, FollowAllocationFreeingAndCollection) {
  GC_INIT();
  GC_start_performance_measurement();
  GC_disable();
  const std::size_t total = GC_get_total_bytes();
  churn(8 * MiB, 1000);
  EXPECT_NEAR(GC_get_total_bytes() - total, 8 * MiB, MiB);
  EXPECT_NEAR(GC_get_bytes_since_gc(), 8 * MiB, MiB);
  EXPECT_GE(GC_get_memory_use(), 8 * MiB);
  EXPECT_GE(GC_get_heap_size(), 8 * MiB);
  EXPECT_GE(GC_get_obtained_from_os_bytes(), GC_get_heap_size());
  GC_free(GC_malloc(MiB));
  EXPECT_NEAR(GC_get_expl_freed_bytes_since_gc(), MiB, 64 * KiB);
  const std::size_t before = GC_get_total_bytes();
  GC_enable();
  collect();
  EXPECT_EQ(GC_get_bytes_since_gc(), 0u);
  EXPECT_EQ(GC_get_expl_freed_bytes_since_gc(), 0u);
  EXPECT_GE(GC_get_total_bytes(), before);
  EXPECT_GT(GC_get_free_bytes() + GC_get_unmapped_bytes(), 7 * MiB);
  EXPECT_LT(GC_get_memory_use(), MiB);
  while (GC_get_full_gc_total_time() == 0) GC_gcollect();
}

TEST(Statistics, EveryWayOfAskingAgrees) {
  churn(4 * MiB);
  collect();
  churn(100 * KiB);
  struct {
    GC_prof_stats_s known;
    GC_word newer;
  } locked{}, unlocked{};
  GC_word heap = 0, free = 0, unmapped = 0, since = 0, total = 0;
  GC_get_heap_usage_safe(nullptr, nullptr, nullptr, nullptr, nullptr);
  GC_get_heap_usage_safe(&heap, &free, &unmapped, &since, &total);
  EXPECT_EQ(GC_get_prof_stats(&locked.known, sizeof locked), sizeof locked.known);
  through(GC_call_with_alloc_lock,
          [&] { GC_get_prof_stats_unsafe(&unlocked.known, 2 * sizeof(GC_word)); });
  const GC_prof_stats_s& stats = locked.known;
  EXPECT_EQ(locked.newer, ~GC_word{0});
  EXPECT_TRUE(unlocked.known.heapsize_full == stats.heapsize_full && unlocked.known.gc_no == 0);
  EXPECT_TRUE(heap == GC_get_heap_size() && heap + unmapped == stats.heapsize_full);
  EXPECT_TRUE(free == GC_get_free_bytes() && free + unmapped == stats.free_bytes_full);
  EXPECT_TRUE(since == GC_get_bytes_since_gc() && since == stats.bytes_allocd_since_gc);
  EXPECT_TRUE(total == GC_get_total_bytes() && total == since + stats.allocd_bytes_before_gc);
  EXPECT_EQ(stats.gc_no, GC_get_gc_no());
  EXPECT_GT(stats.bytes_reclaimed_since_gc + stats.reclaimed_bytes_before_gc, 2 * MiB);
}

TEST(Statistics, UnmappingShrinksTheHeap) {
  for_batch([](std::size_t) {
    GC_reachable_here(std::memset(GC_malloc_atomic(400 * KiB), 1, 400 * KiB));
  });
  EXPECT_GT(GC_get_heap_size(), 32 * MiB);
  for (int round = 0; round < 3; ++round) GC_gcollect_and_unmap();
  EXPECT_LT(GC_get_heap_size(), 16 * MiB);
  EXPECT_GT(GC_get_unmapped_bytes(), 16 * MiB);
}

TEST(Threads, ACreatedThreadsStackAndResultAreRoots) {
  GC_INIT();
  static Rendezvous rendezvous;
  pthread_t thread{};
  const auto body = [](void* argument) -> void* {
    hold_batch_during([] { rendezvous.wait(); });
    GC_pthread_exit(argument);
    return nullptr;
  };
  ASSERT_EQ(GC_pthread_create(&thread, nullptr, body, GC_strdup("result")), 0);
  rendezvous.collect_meanwhile();
  void* result = nullptr;
  ASSERT_EQ(GC_pthread_join(thread, &result), 0);
  EXPECT_STREQ(static_cast<char*>(result), "result");
}

TEST(Threads, RegisterThemselvesNestBlockingAndLeaveFromAKeyDestructor) {
  GC_INIT();
  GC_allow_register_threads();
  Rendezvous rendezvous;
  pthread_key_t key{};
  pthread_key_create(&key, [](void*) { EXPECT_EQ(GC_unregister_my_thread(), GC_SUCCESS); });
  std::thread thread([&] {
    GC_stack_base bottom{};
    EXPECT_FALSE(GC_thread_is_registered());
    ASSERT_EQ(GC_get_stack_base(&bottom), GC_SUCCESS);
    EXPECT_EQ(GC_register_my_thread(&bottom), GC_SUCCESS);
    EXPECT_EQ(GC_register_my_thread(&bottom), GC_DUPLICATE);
    EXPECT_TRUE(GC_thread_is_registered());
    GC_register_altstack(nullptr, 0, nullptr, 0);
    pthread_setspecific(key, &key);
    const auto blocked = [&] { through(GC_do_blocking, [&] { rendezvous.wait(); }); };
    hold_batch_during([&] {
      through(GC_do_blocking,
              [&] { through(GC_call_with_gc_active, [&] { hold_batch_during(blocked); }); });
    });
  });
  rendezvous.collect_meanwhile();
  thread.join();
  collect();
}

TEST(Threads, TheLockKeepsCollectionsOut) {
  GC_set_markers_count(2);
  GC_INIT();
  std::atomic<bool> done = false;
  const pthread_t collector = start_gc_thread([&] {
    while (!done) GC_gcollect(), usleep(100);
  });
  EXPECT_TRUE(GC_get_parallel() == 1 && GC_parallel == 1);
  const auto nothing_happens = [] {
    const GC_word before = GC_get_gc_no();
    EXPECT_EQ(usleep(1000), 0);
    EXPECT_EQ(GC_get_gc_no(), before);
  };
  for (int round = 0; round < 10; ++round) {
    through(GC_call_with_alloc_lock, nothing_happens);
    usleep(300);
    GC_alloc_lock();
    nothing_happens();
    GC_alloc_unlock();
  }
  done = true;
  GC_pthread_join(collector, nullptr);
}

TEST(Threads, StandStillWhileStoppedOrSuspended) {
  GC_INIT();
  std::atomic<long> progress = 0;
  std::atomic<bool> done = false;
  const pthread_t thread = start_gc_thread([&] {
    while (!done) ++progress;
  });
  const auto await_progress = [&] {
    for (const long before = progress; progress == before;) usleep(100);
  };
  const auto stands_still = [&] {
    const long before = progress;
    usleep(5000);
    return progress == before;
  };
  await_progress();
  GC_stop_world_external();
  const bool stopped = stands_still();
  GC_start_world_external();
  EXPECT_TRUE(stopped);
  await_progress();
  GC_suspend_thread(name_of(thread));
  GC_suspend_thread(name_of(thread));
  collect();
  EXPECT_TRUE(GC_is_thread_suspended(name_of(thread)) && stands_still());
  GC_resume_thread(name_of(thread));
  EXPECT_FALSE(GC_is_thread_suspended(name_of(thread)));
  await_progress();
  done = true;
  GC_pthread_join(thread, nullptr);
}

// The way Crystal runs a fiber: it names the new stack, and its hook pushes the parked one.
void collect_on_fiber(void (*set_bottom)(void*)) {
  static ucontext_t parked, fiber;
  static GC_stack_base real_bottom;
  static void* parked_top;
  static const GC_push_other_roots_proc previous = GC_get_push_other_roots();
  std::vector<char> stack(256 * KiB);
  ASSERT_NE(GC_get_my_stackbottom(&real_bottom), nullptr);
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = stack.data();
  fiber.uc_stack.ss_size = stack.size();
  fiber.uc_link = &parked;
  makecontext(&fiber, [] { hold_batch_during([] { collect(), churn(100 * KiB); }); }, 0);
  hold_batch_during([&] {
    parked_top = __builtin_frame_address(0);
    GC_set_push_other_roots(
        [] { GC_push_all_eager(parked_top, real_bottom.mem_base), previous(); });
    set_bottom(stack.data() + stack.size());
    swapcontext(&parked, &fiber);
    set_bottom(real_bottom.mem_base);
    GC_set_push_other_roots(previous);
  });
}

TEST(Threads, AFiberNamesItsStackBottom) {
  GC_INIT();
  const auto below_here = [](GC_stack_base* bottom, void*) { return bottom->mem_base; };
  EXPECT_LT(word(GC_call_with_stack_base(below_here, nullptr)), word(GC_stackbottom));
  collect_on_fiber([](void* bottom) { GC_stackbottom = static_cast<char*>(bottom); });
  const pthread_t thread = start_gc_thread([] {
    collect_on_fiber([](void* bottom) {
      const GC_stack_base base{bottom};
      through(GC_call_with_alloc_lock, [&] { GC_set_stackbottom(nullptr, &base); });
    });
  });
  GC_pthread_join(thread, nullptr);
}

}  // namespace
}  // namespace libgc_test
