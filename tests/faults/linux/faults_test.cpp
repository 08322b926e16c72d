// Faults among other signal handlers.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "emulator.hpp"
#include "faults/fixtures.hpp"

namespace stillpoint::testing {
namespace {

// Such a stop comes by one of libc's own signals. With little stack left, the fault's record goes
// just below the handler.
TEST_F(Faults, AThreadThatBlocksTheStopSignalIsNotStoppedOnItsRecord) {
  ASSERT_TRUE(catch_faults(throw_fault));
  SuspensionCallbacks callbacks;
  callbacks.on_suspend = [](Thread&, const Context&) {
    volatile Address area[1024];
    for (volatile Address& cell : area) cell = 0;
  };
  set_suspension_callbacks(callbacks);
  std::atomic<Thread*> attached{nullptr};
  std::atomic<bool> done{false};
  std::thread thread(on_small_stack, [&] {
    Thread& self = *Thread::attach();
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, stop_signal());
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    const Address room = address_of(__builtin_frame_address(0)) - self.stack().begin;
    const Function greedy({.local_bytes = static_cast<unsigned>(room - (24 << 10))});
    for (attached = &self; !done && !HasFailure();) {
      EXPECT_EQ(run(outer.link(), catcher.link(), greedy.link(), divide.link()), caught());
    }
  });
  while (attached == nullptr) std::this_thread::yield();
  for (int stop = 0; stop < 500 && !HasFailure(); ++stop) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    handshake(*attached, [](const StoppedThread&) {});
  }
  done = true;
  thread.join();
}

TEST_F(Faults, LeaveTheSignalMaskAsItWas) {
  ASSERT_TRUE(catch_faults(throw_fault));
  expect_caught(FaultKind::kNullAccess, load);
  expect_caught(FaultKind::kStackOverflow, recurse);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  EXPECT_FALSE(sigismember(&mask, SIGSEGV) || sigismember(&mask, SIGUSR1));
}

// A write barrier, as another library might have: it opens the page and lets the access run again.
void* barrier_page;
struct sigaction barrier_replaced;
int barrier_hits;

void install_barrier() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    if (info->si_addr != barrier_page) return barrier_replaced.sa_sigaction(signal, info, context);
    ++barrier_hits;
    mprotect(barrier_page, 1, PROT_READ);
  };
  sigaction(SIGSEGV, &action, &barrier_replaced);
}

class Sharing : public Faults {
 protected:
  void expect_both_to_work() {
    barrier_page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    barrier_hits = 0;
    EXPECT_EQ(run(load.link(), word(address_of(barrier_page))), load.sum_of_marks());
    mprotect(barrier_page, 1, PROT_NONE);
    EXPECT_EQ(*static_cast<volatile char*>(barrier_page), 0);
    EXPECT_EQ(barrier_hits, 2);
    expect_caught(FaultKind::kNullAccess, load);
  }
};

TEST_F(Sharing, WithAHandlerInstalledEarlier) {
  install_barrier();
  ASSERT_TRUE(catch_faults(throw_fault));
  expect_both_to_work();
}

TEST_F(Sharing, WithAHandlerInstalledLaterAndAfterGettingInFrontAgain) {
  std::signal(SIGSEGV, SIG_DFL);
  ASSERT_TRUE(catch_faults(throw_fault));
  install_barrier();
  expect_both_to_work();
  for (int round = 0; round < 20; ++round) ASSERT_TRUE(catch_faults(throw_fault));
  expect_both_to_work();
  expect_caught(FaultKind::kStackOverflow, recurse);
  // Ours, theirs, ours again, and then the default: no ring.
  EXPECT_EXIT(run(load.link(), word(1 << 20)), ::testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Sharing, WithAHandlerThatStaysInFront) {
  ASSERT_TRUE(catch_faults(throw_fault));
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    if (!offer_fault(number, info, context)) _exit(7);
  };
  const int signal = kThisPlatform.division_traps ? SIGFPE : SIGILL;
  sigaction(signal, &action, nullptr);
  expect_caught(kDivision, divide);
  EXPECT_EXIT(raise(signal), ::testing::ExitedWithCode(7), "");
}

// With 64 bits, it is not even a well-formed address.
constexpr Address kUnmapped = 1 << 20;  // qemu would report a wild address as null.
constexpr Address kWild = sizeof(Address) == 8 ? (~Address{0} >> 10) + 1 : ~Address{0} << 12;

TEST_F(Faults, WhatIsNotOursKillsAsItWouldHave) {
  std::signal(SIGSEGV, SIG_DFL);
  ASSERT_TRUE(catch_faults(throw_fault));
  const auto killed = ::testing::KilledBySignal(SIGSEGV);
  const Link native_null{[](const Link*) -> std::uint64_t {
    const volatile Address address = 8;
    return *pointer_to<volatile std::uint64_t>(address);
  }};
  EXPECT_EXIT(run(catcher.link(), native_null), killed, "");
  EXPECT_EXIT(run(catcher.link(), load.link(), word(emulator::kInUse ? kUnmapped : kWild)), killed,
              "");
  EXPECT_EXIT(raise(SIGSEGV), killed, "");
  EXPECT_DEATH(run(load.link()), "the fault function returned from null access");
}

}  // namespace
}  // namespace stillpoint::testing
