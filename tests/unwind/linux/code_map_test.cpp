// Forks, perf, and the tables of the system's libraries.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <random>

#include "emulator.hpp"
#include "system.hpp"
#include "unwind/cfa_program.hpp"
#include "unwind/made_up_code.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace stillpoint::testing {
namespace {

TEST(CodeMap, WorksInAChildForkedDuringChanges) {
  ASSERT_EQ(add({kBase + 64, kBase + 65}), CodeStatus::kOk);
  std::atomic<bool> done{false};
  std::thread writer([&] {
    while (!done) {
      if (!unregister_code(kBase)) add({kBase, kBase + 8});
    }
  });
  for (int round = 0; round < 30; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(unregister_code(kBase + 64) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  writer.join();
}

TEST(CodeMap, IsVisibleToPerfByChoice) {
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  unlink(path.c_str());
  const CodeDescription code{
      .range = {0xabc000, 0xabc040}, .name = "two\nlines", .visibility = {.profiler = true}};
  ASSERT_EQ(symlink("/dev/null", path.c_str()), 0);
  EXPECT_EQ(register_code(code), CodeStatus::kNoProfilerMap);
  EXPECT_FALSE(find_code(code.range.begin));
  unlink(path.c_str());

  ASSERT_EQ(add({kBase, kBase + 1}), CodeStatus::kOk);
  ASSERT_EQ(register_code(code), CodeStatus::kOk);
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  unlink(path.c_str());
  EXPECT_EQ(text, "0xabc000 0x40 two lines\n");
}

extern "C" [[gnu::weak]] const void* _Unwind_Find_FDE(void* pc, void* bases[3]);

TEST(Tables, EveryFunctionOfTheSystemsLibrariesIsReadAsLibgccReadsIt) {
  if (!kHasFrameRegistry) GTEST_SKIP() << "the system's libraries have no .eh_frame";
  for (const char* symbol : {"qsort", "__cxa_throw", "_Unwind_Resume", "cbrt", "__tls_get_addr"}) {
    const void* inside = dlsym(RTLD_NEXT, symbol);
    const AddressRange table = records_near(address_of(inside));
    dwarf::Fde fde;
    int count = 0;
    Address position = table.begin;
    for (; dwarf::next_fde(table, position, fde) == dwarf::Search::kFound; ++count) {
      if (fde.code.empty()) continue;
      void* bases[3] = {};
      ASSERT_NE(_Unwind_Find_FDE(pointer_to(fde.code.end - 1), bases), nullptr) << symbol;
      ASSERT_EQ(address_of(bases[2]), fde.code.begin) << symbol;
      dwarf::Row row;
      ASSERT_TRUE(dwarf::find_row(fde, fde.code.end - 1, row)) << symbol << " " << count;
    }
    EXPECT_TRUE(count > 100 || !kSystemHasTables) << symbol;
  }
}

TEST(Tables, SurviveDamage) {
  const AddressRange table =
      records_near(address_of(dlsym(RTLD_NEXT, kHasFrameRegistry ? "qsort" : "sp_backtrace")));
  const auto* real = pointer_to<const std::uint8_t>(table.begin);
  const std::size_t starts = std::min<std::size_t>(table.size() - 200, 50'000);
  ASSERT_GT(table.size(), 200);
  std::mt19937 random(3);
  for (int round = 0; round < emulator::rounds(60'000); ++round) {
    std::vector<std::uint8_t> input(1 + random() % 200);
    std::copy_n(real + (round % 2 == 0 ? 0 : random() % starts), input.size(), input.begin());
    for (unsigned changes = random() % 8; changes != 0; --changes) {
      input[random() % input.size()] = random() % 2 == 0 ? random() : random() % 0x30;
    }
    ASSERT_EQ(LLVMFuzzerTestOneInput(input.data(), input.size()), 0);
  }
  EXPECT_FALSE(find_code(0x2000));
}

}  // namespace
}  // namespace stillpoint::testing
