#include <link.h>
#include <sched.h>

#include <csignal>

#include "libc.hpp"
#include "threads/linux_support.hpp"
#include "workers/support.hpp"

namespace stillpoint::test {
namespace {

TEST(Team, WorkersBlockSignalsButAnswerSetuid) {
  WorkerTeam team;
  ASSERT_EQ(team.start(2, "helper"), 2U);
  team.run_on_all(2, [](unsigned index) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    EXPECT_EQ(sigismember(&mask, SIGINT) && sigismember(&mask, stop_signal()), index != 0);
  });
  EXPECT_EQ(setuid(getuid()), 0);
  team.join();
}

TEST(Team, CreatesNothingUnderTheLoadersLock) {
  SKIP_WITH_MUSL("holds no lock around a walk of the modules");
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

}  // namespace
}  // namespace stillpoint::test
