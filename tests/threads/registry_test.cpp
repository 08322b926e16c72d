#include <stillpoint/modules.hpp>

#include <link.h>
#include <sys/syscall.h>

#include <csignal>
#include <deque>
#include <latch>
#include <set>
#include <string>
#include <vector>

#include "threads/support.hpp"

namespace stillpoint::test {
namespace {

int attached_count() {
  int count = 0;
  list_threads([&](Thread&) { ++count; });
  return count;
}

bool stops_with_only_the_caller() {
  bool stopped = false;
  with_pinned_modules([&](const PinnedModules&) { stopped = static_cast<bool>(StoppedWorld()); });
  return stopped && attached_count() == 1 &&
         Thread::current()->native_id() == static_cast<NativeId>(getpid());
}

TEST(Registry, DescribesAndFindsThreads) {
  Thread& self = *Thread::attach();
  EXPECT_EQ(Thread::attach(), &self);
  EXPECT_TRUE(self.is_main());
  EXPECT_TRUE(self.stack().contains(address_of(__builtin_frame_address(0))));

  Subject subject([](Subject& me) {
    pthread_setname_np(pthread_self(), "system\nname");
    EXPECT_TRUE(current_stack().contains(address_of(__builtin_frame_address(0))));
    me.idle();
  });
  Thread& other = subject.thread();
  EXPECT_FALSE(other.is_main());
  EXPECT_EQ(find_thread_by_id(1).get(), &other);
  EXPECT_EQ(find_thread_by_native_id(other.native_id()).get(), &other);
  EXPECT_EQ(find_thread_by_handle(other.native_handle()).get(), &other);
  EXPECT_STREQ(other.name().data(), "system\nname");
  other.set_name(std::string(62, 'a') + "é");
  EXPECT_EQ(other.name().data(), std::string(62, 'a'));
  other.set_runtime_data(&self);

  subject.finish();
  const Subject successor(&Subject::idle);
  EXPECT_EQ(successor.thread().id(), 1U);
  EXPECT_EQ(successor.thread().runtime_data(), nullptr);
  EXPECT_FALSE(subject.ref().alive());
}

TEST(Registry, DetachesHoweverAThreadEndsAndAfterOtherDestructors) {
  static std::atomic<int> detached;
  static std::atomic<int> attached_in_destructor;
  static pthread_key_t key;
  set_runtime_hooks(
      {.on_detach = [](Thread& thread) { detached += &thread == Thread::current(); }});
  const ScopedAttach attach;
  pthread_key_create(&key, [](void*) { attached_in_destructor += Thread::current() != nullptr; });

  enum Ending : long { kReturn, kExit, kCancel };
  const auto start = [](void* ending) -> void* {
    pthread_setspecific(key, &key);
    if (address_of(ending) == kExit) run_blocking([] { exit_thread(&key); });
    if (address_of(ending) == kCancel) {
      pthread_cancel(pthread_self());
      run_blocking([] { pthread_testcancel(); });
    }
    return &detached;
  };
  void* const results[] = {&detached, &key, PTHREAD_CANCELED};
  for (const Ending ending : {kReturn, kExit, kCancel}) {
    NativeHandle handle;
    void* result;
    ASSERT_EQ(create_thread(&handle, nullptr, start, pointer_to(ending)), 0);
    ASSERT_EQ(join_thread(handle, &result), 0);
    EXPECT_EQ(result, results[ending]);
  }
  EXPECT_EQ(detached, 3);
  EXPECT_EQ(attached_in_destructor, 3);
  EXPECT_EQ(attached_count(), 1);
}

TEST(Registry, FailedCreationLeavesNothingBehind) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, SIZE_MAX / 4);
  NativeHandle handle;
  EXPECT_NE(create_thread(&handle, &attributes, [](void* value) { return value; }, nullptr), 0);
  EXPECT_EQ(Thread::attach()->id(), 0U);
}

TEST(Registry, DropsAThreadThatExitedByARawCall) {
  NEEDS_REAL_SIGNALS();
  static std::atomic<int> lost;
  set_runtime_hooks({.on_lost = [](Thread&) { ++lost; }});
  pthread_t thread;
  const auto start = [](void*) -> void* {
    Thread::attach();
    return pointer_to(syscall(SYS_exit, 0));
  };
  pthread_create(&thread, nullptr, start, nullptr);
  pthread_join(thread, nullptr);
  EXPECT_TRUE(StoppedWorld(kPatient));
  EXPECT_EQ(lost, 1);
  EXPECT_EQ(attached_count(), 0);
}

TEST(Registry, DiscoversForeignThreadsButNotMaskedOnes) {
  NEEDS_REAL_SIGNALS();
  std::latch started(2);
  std::atomic<bool> quit = false;
  std::atomic<Address> frame = 0;
  std::thread plain([&] {
    frame = address_of(__builtin_frame_address(0));
    started.count_down();
    eventually([&] { return quit.load(); });
  });
  std::thread masked([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    started.count_down();
    eventually([&] { return quit.load(); });
  });
  started.wait();
  EXPECT_EQ(discover_threads(), 1U);
  EXPECT_EQ(discover_threads(), 0U);
  const ThreadRef found = find_thread_by_handle(plain.native_handle());
  const auto look = [&](const StoppedThread& at) {
    EXPECT_TRUE(at.thread().stack().contains(frame));
  };
  EXPECT_EQ(handshake(found, look, kPatient), StopResult::kDone);
  quit = true;
  plain.join();
  masked.join();
  EXPECT_FALSE(found.alive());
}

TEST(Registry, StopsTwoThousandThreads) {
  constexpr int kCount = kUnderTsan ? 50 : 2000;
  static std::atomic<int> started;
  static std::atomic<std::uint32_t> quit;
  const auto start = [](void* blocks) -> void* {
    const auto wait = [] {
      ++started;
      while (quit == 0) wait_on_address(quit, 0, kUnderTsan ? 10ms : kForever);
    };
    blocks != nullptr ? run_blocking(wait) : wait();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  std::vector<NativeHandle> handles(kCount);
  for (int index = 0; index < kCount; ++index) {
    ASSERT_EQ(create_thread(&handles[index], &attributes, start, pointer_to(index % 2)), 0);
  }
  eventually([] { return started == kCount; });
  std::vector<bool> seen(kCount);
  {
    const StoppedWorld world(kPatient);
    ASSERT_TRUE(world) << world.failure();
    world.inspect_threads([&](const StoppedThread& at) { seen.at(at.thread().id()) = true; });
  }
  EXPECT_EQ(seen, std::vector<bool>(kCount, true));
  quit = 1;
  wake_all(quit);
  for (const NativeHandle handle : handles) EXPECT_EQ(join_thread(handle, nullptr), 0);
}

TEST(Fork, ChildHasOneThreadAndFreeLocksWhateverTheOthersWereDoing) {
  static std::string order;
  set_runtime_hooks({.before_fork = [] { order += 'b'; },
                     .after_fork_in_parent = [] { order += 'p'; },
                     .after_fork_in_child = [] { order += 'c'; }});
  const Subject stopper([](Subject& self) {
    while (self.step()) {
      with_pinned_modules([](const PinnedModules&) { const StoppedWorld world(kPatient); });
      nap();
    }
  });
  const Subject walker([](Subject& self) {
    while (self.step()) {
      run_blocking([] {
        dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return nap(), 1; }, nullptr);
      });
      nap();
    }
  });
  const Subject forker([](Subject& self) {
    for (int round = 0; round < 20; ++round) {
      order.clear();
      EXPECT_TRUE(
          passes_in_child(fork, [] { return order == "bc" && stops_with_only_the_caller(); }));
      EXPECT_EQ(order, "bp");
    }
    self.step();
  });
}

TEST(Fork, ChildOfARawForkNotices) {
  NEEDS_REAL_SIGNALS();
  Thread::attach();
  const Subject other(&Subject::idle);
  EXPECT_TRUE(passes_in_child(_Fork, stops_with_only_the_caller));
}

}  // namespace
}  // namespace stillpoint::test
