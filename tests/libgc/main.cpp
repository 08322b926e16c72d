// Runs each chosen test in a new process, because each needs a collector that has not started.
#include <gtest/gtest.h>

#ifdef _WIN32
#include <process.h>
#else
#include <sys/wait.h>
#endif

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "libgc/support.hpp"

namespace {

// A test that hangs fails alone, and by name.
constexpr unsigned seconds_per_test = 60;

int run_here(const std::string& name) {
  set_alarm(seconds_per_test);
  GTEST_FLAG_SET(filter, name);
  GTEST_FLAG_SET(repeat, 1);
  return RUN_ALL_TESTS();
}

// No repetitions apply the filter and run nothing.
std::vector<std::string> chosen_tests() {
  GTEST_FLAG_SET(repeat, 0);
  std::vector<std::string> names;
  if (RUN_ALL_TESTS() != 0) return names;
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  for (int suite = 0; suite < tests.total_test_suite_count(); ++suite) {
    for (int index = 0; index < tests.GetTestSuite(suite)->total_test_count(); ++index) {
      const testing::TestInfo& test = *tests.GetTestSuite(suite)->GetTestInfo(index);
      if (test.should_run())
        names.push_back(test.test_suite_name() + std::string(".") + test.name());
    }
  }
  return names;
}

// Empty if there is none.
#ifdef _WIN32
std::string failure_in_new_process(const std::string& name) {
  const std::string filter = "--gtest_filter=" + name;
  const auto status = _spawnl(_P_WAIT, _pgmptr, "test", filter.data(), nullptr);
  return status == 0 ? "" : "status " + std::to_string(status);
}
#else
std::string failure_in_new_process(const std::string& name) {
  const pid_t child = fork();
  if (child == 0) std::exit(run_here(name));
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return status == 0 ? "" : WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited";
}
#endif

bool passes_alone(const std::string& name) {
  const std::string failure = failure_in_new_process(name);
  if (!failure.empty()) std::printf("FAILED %s (%s)\n", name.data(), failure.data());
  return failure.empty();
}

class Printer : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& part) override {
    std::printf("%s:%d: %s\n", part.file_name() ? part.file_name() : "", part.line_number(),
                part.message());
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    const testing::TestResult& result = *test.result();
    if (result.Failed()) return;
    std::printf("%s %s.%s (%d ms)\n", result.Skipped() ? "skipped" : "ok", test.test_suite_name(),
                test.name(), static_cast<int>(result.elapsed_time()));
  }
};

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Printer);
  const char* loaded = libgc_test::check_loaded_collector();
  const std::vector<std::string> names = chosen_tests();
  if (names.size() == 1) return run_here(names.front());
  const std::size_t failures = names.size() - std::ranges::count_if(names, passes_alone);
  std::printf("%zu of %zu tests failed on the %s collector.\n", failures, names.size(), loaded);
  return failures != 0 || names.empty();
}
