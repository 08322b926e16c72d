// Dumps on request, on any system.
#include "dump/fixtures.hpp"
#include "emulator.hpp"

namespace stillpoint::testing {
namespace {

TEST(Dump, DescribesEveryThread) {
  const Sleeper attached([] { Thread::attach()->set_name("a name longer than the kernel's"); });
  const Function generated({}, "say \"hi\"");
  static Json dump;
  const Link chain[] = {generated.link(), {[](const Link*) -> std::uint64_t {
                          dump = dump_now();
                          return 0;
                        }}};
  run_chain(chain);

  EXPECT_EQ(dump["version"], kDumpVersion);
  EXPECT_EQ(dump["truncated"], false);
  EXPECT_EQ(dump["threads"][0]["id"], own_thread_id());
  EXPECT_EQ(find_by(dump["threads"][0]["frames"], "kind", "managed")["symbol"], "say \"hi\"");

  Json thread = thread_in(dump, attached);
  EXPECT_EQ(thread["name"], "a name longer than the kernel's");
  EXPECT_EQ(thread["runtime_state"], name_of(ThreadState::kRunning));
  EXPECT_EQ(thread["end"], "outermost frame");
  EXPECT_EQ(thread["ctx"].size(), cpu::kRegisterCount);
  EXPECT_TRUE(thread["ctx"].contains("BP"));
  Json top = thread["frames"][0];
  EXPECT_EQ(thread["ctx"]["IP"], top["ip"]);
  EXPECT_EQ(thread["ctx"]["SP"], top["sp"]);
}

TEST(Dump, WorksInAStoppedWorld) {
  SKIP_UNDER_QEMU("shows its own registers in /proc");
  const Sleeper stopped([] { Thread::attach(); });
  std::vector<char> buffer(1 << 20);
  if (const StoppedWorld world(std::chrono::seconds(60)); world) dump_threads(buffer);
  EXPECT_EQ(thread_in(Json::parse(buffer.data()), stopped)["end"], "outermost frame");
}

TEST(Dump, IsValidInABufferOfAnySize) {
  const Sleeper other([] {});
  bool was_complete = false;
  for (std::size_t size = 0; !was_complete; size += (size < 700 ? 1 : 37) * kStride) {
    std::vector<char> buffer(size);
    const DumpStatus status = dump_threads(buffer);
    was_complete = status == DumpStatus::kComplete;
    ASSERT_EQ(status == DumpStatus::kFailed, size < 60) << size;
    if (size < 60) continue;
    ASSERT_EQ(Json::parse(buffer.data())["truncated"], !was_complete) << size;
  }
}

TEST(Dump, SurvivesOtherDumpsStopsAndThreadsThatComeAndGo) {
  std::atomic<bool> done{false};
  std::thread churn([&] {
    while (!done) std::thread([] { Thread::attach(); }).join();
  });
  std::thread stopper([&] {
    while (!done) EXPECT_TRUE(StoppedWorld(std::chrono::seconds(30)));
  });
  const auto dump_often = [] {
    const ScopedAttach attached;
    for (int round = 0; round < emulator::rounds(30); ++round)
      EXPECT_GE(dump_now()["threads"].size(), 3);
  };
  std::thread rival(dump_often);
  dump_often();
  rival.join();
  done = true;
  churn.join();
  stopper.join();
}

}  // namespace
}  // namespace stillpoint::testing
