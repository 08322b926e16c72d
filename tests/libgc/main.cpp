// Runs each chosen test in a new process, because each needs a collector that has not started.
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "libgc/support.hpp"

namespace {

// A test that hangs fails alone, and by name.
constexpr unsigned seconds_per_test = 60;

bool passes_alone(const std::string& name) {
  std::string self = "/proc/self/exe", filter = "--gtest_filter=" + name;
  char* arguments[] = {self.data(), filter.data(), nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, self.data(), nullptr, nullptr, arguments, environ) == 0) {
    waitpid(child, &status, 0);
  }
  if (status != 0) {
    std::printf("FAILED %s %s\n", name.data(),
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
  }
  return status == 0;
}

class Isolator : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& tests) override {
    const char* loaded = libgc_test::check_loaded_collector();
    if (tests.test_to_run_count() == 1) {
      alarm(seconds_per_test);
      return;
    }
    int failures = 0;
    for (int suite = 0; suite < tests.total_test_suite_count(); ++suite) {
      for (int index = 0; index < tests.GetTestSuite(suite)->total_test_count(); ++index) {
        const testing::TestInfo& test = *tests.GetTestSuite(suite)->GetTestInfo(index);
        failures += test.should_run() &&
                    !passes_alone(test.test_suite_name() + std::string(".") + test.name());
      }
    }
    std::printf("%d of %d tests failed on the %s collector.\n", failures, tests.test_to_run_count(),
                loaded);
    std::exit(failures != 0 || tests.test_to_run_count() == 0);
  }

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
  listeners.Append(new Isolator);
  return RUN_ALL_TESTS();
}
