// Conformance: signals, cancellation and fork.
#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "libgc/batch.hpp"

namespace libgc_test {
namespace {

void* static_slots[batch_size];

TEST(Threads, MayBeDetachedCancelledAndMaskSignals) {
  GC_INIT();
  static Rendezvous rendezvous;
  const pthread_t masked = start_gc_thread([] {
    sigset_t all;
    sigfillset(&all);
    GC_pthread_sigmask(SIG_BLOCK, &all, nullptr);
    rendezvous.wait();
  });
  EXPECT_EQ(GC_pthread_detach(masked), 0);
  const pthread_t cancelled = start_gc_thread([] {
    while (true) pause();
  });
  void* result = nullptr;
  EXPECT_EQ(GC_pthread_cancel(cancelled), 0);
  EXPECT_EQ(GC_pthread_join(cancelled, &result), 0);
  EXPECT_EQ(result, PTHREAD_CANCELED);
  rendezvous.collect_meanwhile();
}

TEST(Threads, CanBeSuspendedAsSoonAsCreated) {
  GC_INIT();
  for (int round = 0; round < 20; ++round) {
    std::atomic<bool> done = false;
    const pthread_t thread = start_gc_thread([&] {
      while (!done) usleep(100);
    });
    GC_suspend_thread(thread);
    EXPECT_TRUE(GC_is_thread_suspended(thread));
    GC_resume_thread(thread);
    done = true;
    GC_pthread_join(thread, nullptr);
  }
}

void expect_forks_to_work(pid_t (*fork_somehow)()) {
  GC_INIT();
  std::atomic<bool> done = false;
  const pthread_t allocator = start_gc_thread([&] {
    while (!done) churn(KiB);
  });
  const Batch batch(static_slots);
  for (int round = 0; round < 5; ++round) {
    const pid_t child = fork_somehow();
    if (child == 0) _exit(survives(batch) ? 0 : 1);
    int status = -1;
    while (waitpid(child, &status, 0) != child) {
    }
    EXPECT_EQ(status, 0);
  }
  done = true;
  GC_pthread_join(allocator, nullptr);
}

TEST(Threads, ForkIsHandledByDefaultEvenWhileBlocking) {
  expect_forks_to_work([] {
    pid_t child = -1;
    through(GC_do_blocking, [&] { child = fork(); });
    return child;
  });
}

TEST(Threads, ForkCanBeHandledByTheProgram) {
  GC_set_handle_fork(-1);
  expect_forks_to_work([] {
    GC_atfork_prepare();
    const pid_t child = fork();
    child == 0 ? GC_atfork_child() : GC_atfork_parent();
    return child;
  });
}

}  // namespace
}  // namespace libgc_test
