#include <stillpoint/workers.hpp>

#include <random>
#include <string>
#include <vector>

#include "workers/support.hpp"

namespace stillpoint::test {
namespace {

TEST(Team, WorkersAreNamedUnattachedAndHaveTheirStack) {
  WorkerTeam team({.stack_bytes = 3 << 20});
  EXPECT_EQ(indices_run(team, 3), 0b1U);
  ASSERT_EQ(team.start(3, "helper"), 3U);
  EXPECT_EQ(indices_run(team, 2), 0b111U);
  EXPECT_EQ(indices_run(team, 9), 0b1111U);
  team.run_on_all(3, [](unsigned index) {
    if (index == 0) return;
    EXPECT_EQ(Thread::current(), nullptr);
    EXPECT_GE(current_stack().size(), std::size_t{2} << 20);
  });
  EXPECT_EQ(threads_named("helper"), 3);
  team.join();
  expect_joined("helper");
}

// The slots are plain variables, so ThreadSanitizer checks the ordering of each fork and join.
TEST(Team, RandomJobsRunEachIndexAtMostOnceWhileWorkersComeAndGo) {
  WorkerTeam team({.spin_time = 5us, .eager_spin_time = 30us, .idle_time = 100us});
  std::minstd_rand random(1);
  Subject starter([&](Subject& self) {
    while (self.step()) team.start(2, "helper"), sleep_at_least(3ms);
  });
  for (int round = 0; round < 3000; ++round) {
    int runs[4] = {};
    const unsigned helpers = random() % 4;
    const auto task = [](void* slots, unsigned index) { ++static_cast<int*>(slots)[index]; };
    unsigned certain = 0;
    switch (random() % 8) {
      case 0:
        team.start(helpers, "helper");
        [[fallthrough]];
      case 1:
        certain = team.run_on_all(helpers, [&](unsigned index) { task(runs, index); });
        break;
      case 2:
        team.post(helpers, task, runs);
        task(runs, 0);
        random() % 4 == 0 ? nap() : void();
        team.wait();
        break;
      default:
        team.run(helpers, [&](unsigned index) { task(runs, index); });
    }
    for (unsigned index = 0; index < 4; ++index) {
      ASSERT_GE(runs[index], index <= certain ? 1 : 0);
      ASSERT_LE(runs[index], index <= helpers ? 1 : 0);
    }
    if (random() % 200 == 0) team.join();
  }
  starter.finish();
  team.join();
}

TEST(Team, PostRunsBesideTheCallerAndIdleWorkersRetire) {
  WorkerTeam team({.idle_time = 200ms});
  ASSERT_EQ(team.start(1, "helper"), 1U);
  std::atomic<int> phase = 0;
  const auto task = [](void* erased, unsigned) {
    auto& shared = *static_cast<std::atomic<int>*>(erased);
    shared = 1;
    eventually([&] { return shared == 2; });
    shared = 3;
  };
  ASSERT_EQ(team.post(1, task, &phase), 1U);
  eventually([&] { return phase == 1; });
  phase = 2;
  team.wait();
  EXPECT_EQ(phase, 3);
  eventually([] { return threads_named("helper") == 0; });
  EXPECT_EQ(team.start(1, "helper"), 1U);
  team.join();
}

TEST(Team, WorksAloneWhenNoThreadCanBeCreated) {
  WorkerTeam team({.stack_bytes = SIZE_MAX / 8 * 7});
  EXPECT_EQ(team.start(2, "helper"), 0U);
  EXPECT_EQ(indices_run(team, 2), 0b1U);
  team.join();
}

TEST(Team, SurvivesAWorkerThatDiesInItsTask) {
  if (kUnderTsan) GTEST_SKIP() << "ThreadSanitizer cannot see that a death orders memory";
  WorkerTeam team;
  ASSERT_EQ(team.start(2, "helper"), 2U);
  team.run_on_all(2, [](unsigned index) {
    if (index == 1) exit_thread(nullptr);
  });
  EXPECT_EQ(indices_run(team, 2), 0b11U);
  EXPECT_EQ(team.start(2, "helper"), 2U);
  team.join();
}

TEST(Team, ShutDownAbandonsAStuckWorker) {
  static WorkerTeam team;
  static std::atomic<int> phase;
  ASSERT_EQ(team.start(1, "stuck"), 1U);
  const auto task = [](void*, unsigned) {
    phase = 1;
    eventually([] { return phase == 2; });
  };
  team.post(1, task, nullptr);
  eventually([] { return phase == 1; });
  EXPECT_EQ(team.shut_down(10ms), 1U);
  ASSERT_EQ(team.start(1, "helper"), 1U);
  EXPECT_EQ(indices_run(team, 2), 0b11U);
  phase = 2;
  eventually([] { return threads_named("stuck") == 0; });
  EXPECT_EQ(team.shut_down(kPatient), 0U);
}

TEST(Monitor, RunsDutiesWhenDueAndThenLeaves) {
  static std::atomic<int> repeats;
  static std::atomic<bool> wrong;
  static Duty cancelled([] { wrong = true; });
  static Duty repeating([] {
    if (++repeats < 3) repeating.schedule(5ms);
  });
  const auto began = monotonic_time();
  ASSERT_TRUE(cancelled.schedule(1h));
  ASSERT_TRUE(cancelled.schedule(0s));  // It is pending already.
  ASSERT_TRUE(repeating.schedule(5ms));
  eventually([] { return repeats == 3; });
  EXPECT_GE(monotonic_time() - began, 15ms);
  cancelled.cancel();
  eventually([] { return threads_named("sp-monitor") == 0; });
  EXPECT_FALSE(wrong);
  join_monitor();
}

TEST(Monitor, JoinRunsWhatIsPendingOnce) {
  static int runs;
  static Duty endless([] {
    ++runs;
    endless.schedule(1h);
  });
  for (int round = 1; round <= 3; ++round) {
    ASSERT_TRUE(endless.schedule(1h));
    join_monitor();
    EXPECT_EQ(runs, round);
    expect_joined("sp-monitor");
  }
}

}  // namespace
}  // namespace stillpoint::test
