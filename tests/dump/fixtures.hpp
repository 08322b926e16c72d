// Making dumps and looking into them.
#pragma once

#include <gmock/gmock.h>
#include <stillpoint/dump.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

#include "emulator.hpp"
#include "system_threads.hpp"
#include "unwind/generated_code.hpp"

namespace stillpoint::testing {

using Json = nlohmann::json;
namespace fs = std::filesystem;

inline const std::size_t kStride = emulator::kInUse ? 13 : 1;

inline Json dump_now() {
  std::vector<char> buffer(4 << 20);
  EXPECT_EQ(dump_threads(buffer), DumpStatus::kComplete);
  return Json::parse(buffer.data());
}

inline Json find_by(const Json& array, const char* key, const Json& value) {
  for (const Json& element : array) {
    if (element.contains(key) && element[key] == value) return element;
  }
  ADD_FAILURE() << "no " << key << " " << value << " in " << array;
  return Json::object();
}

inline Json thread_in(const Json& dump, const Sleeper& sleeper) {
  return find_by(dump["threads"], "id", sleeper.id());
}

class DumpFile : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder); }
  void TearDown() override {
    fs::current_path(folder.parent_path());
    fs::remove_all(folder);
  }

  Json read() const { return Json::parse(std::ifstream(file)); }

  const fs::path folder =
      fs::temp_directory_path() / ("dump 100%p " + std::to_string(own_thread_id()));
  const fs::path file = folder / "dump.json";
};

}  // namespace stillpoint::testing
