#include <stillpoint/workers.hpp>

#include <link.h>
#include <sched.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "threads/support.hpp"

namespace stillpoint::test {
namespace {

// Helpers are told from the test's and the sanitizers' threads by their names.
long threads_named(const std::string& wanted) {
  long count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    count += name == wanted;
  }
  return count;
}

unsigned indices_run(WorkerTeam& team, unsigned helpers) {
  std::atomic<unsigned> bits = 0;
  team.run_on_all(helpers, [&](unsigned index) { bits += 1U << index; });
  return bits;
}

TEST(Team, WorkersAreNamedMaskedUnattachedAndHaveTheirStack) {
  WorkerTeam team({.stack_bytes = 3 << 20});
  EXPECT_EQ(indices_run(team, 3), 0b1U);
  ASSERT_EQ(team.start(3, "helper"), 3U);
  EXPECT_EQ(indices_run(team, 2), 0b111U);
  EXPECT_EQ(indices_run(team, 9), 0b1111U);
  team.run_on_all(3, [](unsigned index) {
    if (index == 0) return;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    EXPECT_TRUE(sigismember(&mask, SIGINT) && sigismember(&mask, stop_signal()));
    EXPECT_EQ(Thread::current(), nullptr);
    EXPECT_GE(current_stack().size(), std::size_t{2} << 20);
  });
  EXPECT_EQ(threads_named("helper"), 3);
  EXPECT_EQ(setuid(getuid()), 0);  // It needs an answer from every thread.
  team.join();
  EXPECT_EQ(threads_named("helper"), 0);
}

// The slots are plain variables, so ThreadSanitizer checks the ordering of each fork and join.
TEST(Team, RandomJobsRunEachIndexAtMostOnceWhileWorkersComeAndGo) {
  WorkerTeam team({.spin_time = 5us, .eager_spin_time = 30us, .idle_time = 100us});
  std::minstd_rand random(1);
  Subject starter([&](Subject& self) {
    while (self.step()) team.start(2, "helper"), std::this_thread::sleep_for(3ms);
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
  WorkerTeam team({.stack_bytes = std::size_t{1} << 50});
  EXPECT_EQ(team.start(2, "helper"), 0U);
  EXPECT_EQ(indices_run(team, 2), 0b1U);
  team.join();
}

TEST(Team, CreatesNothingUnderTheLoadersLock) {
  static WorkerTeam team;
  static Duty duty([] {});
  const auto inside = [](dl_phdr_info*, std::size_t, void*) {
    EXPECT_EQ(team.start(1, "helper"), 0U);
    EXPECT_FALSE(duty.schedule(0s));
    return 1;
  };
  dl_iterate_phdr(inside, nullptr);
  EXPECT_EQ(team.start(1, "helper"), 1U);
  team.join();
}

TEST(Team, SurvivesAWorkerThatDiesInItsTask) {
  if (kUnderTsan) GTEST_SKIP() << "ThreadSanitizer cannot see that a death orders memory";
  WorkerTeam team;
  ASSERT_EQ(team.start(2, "helper"), 2U);
  team.run_on_all(2, [](unsigned index) {
    if (index == 1) pthread_exit(nullptr);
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

TEST(Team, HelpersAreGoneInAnyChild) {
  if (kUnderTsan) GTEST_SKIP() << "ThreadSanitizer allows no threads after a fork";
  static WorkerTeam team;
  static std::atomic<int> runs;
  static Duty duty([] { ++runs; });
  ASSERT_EQ(team.start(2, "helper"), 2U);
  ASSERT_TRUE(duty.schedule(1h));
  indices_run(team, 2);
  eventually([] { return threads_named("sp-monitor") == 1; });
  const auto alone = [] {
    join_monitor();
    team.join();
    return indices_run(team, 2) == 0b1U && runs == 0;
  };
  EXPECT_TRUE(passes_in_child(_Fork, alone));
  EXPECT_TRUE(passes_in_child(fork, [&] {
    if (emulator::kInUse) return alone();  // qemu aborts at a new thread after such a fork.
    return alone() && team.start(1, "helper") == 1 && indices_run(team, 2) == 0b11U;
  }));
  join_monitor();
  team.join();
}

TEST(Team, AfterJoinTheKernelSeesOneThread) {
  if (kUnderTsan) GTEST_SKIP() << "ThreadSanitizer has a thread of its own";
  // This asks for nothing, but fails unless the caller is the only thread.
  if (unshare(CLONE_THREAD) != 0) GTEST_SKIP() << "unshare is not allowed";
  WorkerTeam team;
  for (int round = 0; round < 300; ++round) {
    team.start(2, "helper");
    team.run(2, [](unsigned) {});
    team.join();
    ASSERT_EQ(unshare(CLONE_THREAD), 0);
  }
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
    EXPECT_EQ(threads_named("sp-monitor"), 0);
  }
}

}  // namespace
}  // namespace stillpoint::test
