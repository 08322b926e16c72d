// Drives the stillpoint command from a shell, as its users do.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "launch/process.hpp"

namespace stillpoint::launch {

namespace fs = std::filesystem;

inline testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
}

struct Transcript {
  Ending ending;
  std::string output;
  std::string errors;
};

class ShellTest : public testing::Test {
 protected:
  ShellTest() { fs::create_directories(folder_ / "tmp"); }
  ~ShellTest() override { fs::remove_all(folder_); }

  // In a folder of its own, with `stillpoint` and the probes on the path.
  Transcript shell(const std::string& script) const {
    const ScratchFile input, output, errors;
    const Command command{{"bash", "-c", script},
                          {{"PATH", BUILD_TREE "/bin:" BUILD_TREE "/tests:/usr/bin:/bin"},
                           {"BUILD_TREE", BUILD_TREE},
                           {"TMPDIR", folder_ / "tmp"}},
                          folder_};
    const Ending ending = run(command, {&input, &output, &errors}).ending;
    return {ending, output.tail(1 << 16), errors.tail(1 << 16)};
  }

  void expect_complaint(const std::string& script, int status, const std::string& message) const {
    const Transcript result = shell(script);
    EXPECT_EQ(result.ending.status, status) << script;
    EXPECT_TRUE(contains(result.errors, message)) << script;
  }

  bool left_files_behind() const { return !fs::is_empty(folder_ / "tmp"); }

 private:
  fs::path folder_ = fs::path(BUILD_TREE) / "tests/command" / std::to_string(getpid());
};

}  // namespace stillpoint::launch
