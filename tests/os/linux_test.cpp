#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <sched.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "os/linux/cgroup.hpp"
#include "os/linux/text_file.hpp"
#include "threads/linux_support.hpp"

namespace stillpoint::test {
namespace {

// A folder that plays both /proc/self and the cgroup mounts.
class Cgroups : public testing::Test {
 protected:
  ~Cgroups() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = root_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::remove(path);  // Truncating would wait for the disk.
    std::ofstream(path) << text;
  }

  void write_version_2() const {
    write("cgroup", "0::/outer/inner\n");
    write("mountinfo", "1 0 0:1 / / rw - overlay overlay " + std::string(5000, 'x') + "\n" +
                           "2 1 0:2 / " + root_ + "/v\\0402 rw shared:9 - cgroup2 cgroup2 rw\n");
    write("v 2/outer/cpu.max", "250000 100000\n");
    write("v 2/outer/memory.max", "1000\n");
    write("v 2/outer/memory.current", "900\n");
    write("v 2/outer/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n");
    write("v 2/outer/inner/cpu.max", "max 100000\n");
    write("v 2/outer/inner/memory.max", "800\n");
    write("v 2/outer/inner/memory.current", "100\n");
  }

  const std::string root_ = testing::TempDir() + "stillpoint-cgroups-" + std::to_string(getpid());
};

TEST_F(Cgroups, Version2TakesTheTightestAncestor) {
  write_version_2();
  EXPECT_EQ(os::cgroup_cpu_quota(root_.c_str()), 3U);
  const MemoryLimit memory = os::cgroup_memory_limit(root_.c_str()).value_or(MemoryLimit{});
  EXPECT_EQ(memory.limit, 1000U);
  EXPECT_EQ(memory.used, 600U);
}

TEST_F(Cgroups, Version1InAContainerThatSeesOnlyItsOwnGroup) {
  write("cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/box/a\n3:memory:/box/a\n0::/\n");
  write("mountinfo", "1 0 0:1 /box/a " + root_ + "/set rw - cgroup cgroup rw,cpuset\n" +
                         "2 0 0:2 /box/a " + root_ + "/cpu rw - cgroup cgroup rw,cpu,cpuacct\n" +
                         "3 0 0:3 /box/a " + root_ + "/memory rw - cgroup cgroup rw,memory");
  write("cpu/cpu.cfs_quota_us", "50000\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  write("memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(os::cgroup_cpu_quota(root_.c_str()), 1U);
  EXPECT_EQ(os::cgroup_memory_limit(root_.c_str()).value_or(MemoryLimit{}).limit, 4096U);

  write("cpu/cpu.cfs_quota_us", "-1\n");
  write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(os::cgroup_cpu_quota(root_.c_str()));
  EXPECT_FALSE(os::cgroup_memory_limit(root_.c_str()));
}

TEST_F(Cgroups, DamagedFilesGiveSaneAnswers) {
  std::minstd_rand random(1);
  const char* const files[] = {"cgroup", "mountinfo", "v 2/outer/cpu.max", "v 2/outer/memory.stat"};
  const std::string noise = "\n /\\:-,09";
  write_version_2();
  for (int round = 0; round < 1000; ++round) {
    const char* name = files[random() % std::size(files)];
    std::string text;
    std::getline(std::ifstream(root_ + "/" + name), text, '\0');
    const std::string whole = text;
    const std::size_t back = random() % std::min<std::size_t>(text.size(), 120);
    text.replace(text.size() - 1 - back, random() % 4, random() % 8 == 0 ? 2000 : random() % 3,
                 noise[random() % noise.size()]);
    write(name, text);
    EXPECT_GE(os::cgroup_cpu_quota(root_.c_str()).value_or(1), 1U);
    const MemoryLimit memory = os::cgroup_memory_limit(root_.c_str()).value_or(MemoryLimit{});
    EXPECT_LE(memory.used, memory.limit);
    write(name, whole);
  }
}

TEST_F(Cgroups, LongLinesAreCutAndTheirNeighboursKept) {
  write("text", "a\n" + std::string(3000, 'b') + "\n\nc");
  std::vector<std::string> lines;
  os::for_each_line((root_ + "/text").c_str(), [&](std::string_view line) {
    lines.emplace_back(line);
    return true;
  });
  EXPECT_EQ(lines, (std::vector<std::string>{"a", std::string(1024, 'b'), "", "c"}));
}

TEST(System, FollowsAffinity) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(usable_cpu_count(), 1U);
}

TEST(System, FollowsResourceLimits) {
  SKIP_UNDER_QEMU("ignores limits on memory");
  rlimit limit;
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(address_space_limit().value_or(SIZE_MAX), SIZE_MAX / 2) - 4096;
  ASSERT_EQ(setrlimit(RLIMIT_DATA, &limit), 0);
  EXPECT_EQ(address_space_limit(), limit.rlim_cur);
}

TEST(System, GenerationChangesInEveryDescendant) {
  const std::uint32_t first = process_generation();
  EXPECT_TRUE(passes_in_child(_Fork, [&] {
    const std::uint32_t second = process_generation();
    return second != first && passes_in_child(_Fork, [&] {
             return process_generation() != first && process_generation() != second;
           });
  }));
  EXPECT_EQ(process_generation(), first);
}

TEST(Mutex, ExcludesAndKeepsErrno) {
  Mutex mutex;
  long total = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        errno = EDOM;
        for (int turn = 0; turn < 20'000; ++turn) {
          const ScopedLock lock(mutex);
          if (++total % 4096 == 0) yield_cpu();
        }
        EXPECT_EQ(errno, EDOM);
      });
    }
  }
  EXPECT_EQ(total, 80'000);
}

TEST(TaskStatus, ReadsSetsOfSixtyFourSignalsAndOfMore) {
  EXPECT_TRUE(os::set_has_signal("0000000020000000", 30));
  EXPECT_FALSE(os::set_has_signal("ffffffffdfffffff", 30));
  EXPECT_FALSE(os::set_has_signal("ffffffffffffffff", 65));
  EXPECT_TRUE(os::set_has_signal("7ffffffffffffffffffffffe7ffbfeff", 20));
  EXPECT_TRUE(os::set_has_signal("40000000000000000000000000000000", 127));
}

}  // namespace
}  // namespace stillpoint::test
