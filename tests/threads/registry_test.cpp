#include <stillpoint/modules.hpp>

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "threads/support.hpp"

namespace stillpoint::test {
namespace {

TEST(Registry, DescribesAndFindsThreads) {
  Thread& self = *Thread::attach();
  EXPECT_EQ(Thread::attach(), &self);
  EXPECT_TRUE(self.is_main());
  EXPECT_TRUE(self.stack().contains(address_of(__builtin_frame_address(0))));

  Subject subject([](Subject& me) {
    name_this_thread("system\nname");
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

TEST(Registry, FailedCreationLeavesNothingBehind) {
  const auto attributes = with_stack_of(SIZE_MAX / 8 * (sizeof(Address) == 8 ? 1 : 7));
  NativeHandle handle;
  EXPECT_NE(create_thread(&handle, &attributes, [](void* value) { return value; }, nullptr), 0);
  EXPECT_EQ(Thread::attach()->id(), 0U);
}

TEST(Registry, StopsTwoThousandThreads) {
  constexpr int kCount = kUnderTsan ? 50 : kOnWindows ? kThreadsUnderWine : 2000;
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
  const auto attributes = with_stack_of(256 << 10);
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

}  // namespace
}  // namespace stillpoint::test
