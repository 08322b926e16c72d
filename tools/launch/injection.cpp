#include "launch/injection.hpp"

#include <stillpoint/launcher.hpp>

#include <cstdlib>
#include <fstream>

namespace stillpoint::launch {

namespace fs = std::filesystem;

fs::path find_own_library(std::string_view file_name) {
  const fs::path home = own_executable().parent_path();
  fs::path installed = (home / STILLPOINT_INSTALLED_LIBRARIES / file_name).lexically_normal();
  if (fs::exists(installed)) return installed;
  // In an installation, ../lib may hold the system's libgc. Only a build tree has the cache.
  const fs::path tree = home.parent_path();
  const bool in_build_tree = fs::exists(tree / "cmake_install.cmake");
  fs::path built = tree / "lib" / file_name;
  if (in_build_tree && fs::exists(built)) return built;
  throw std::runtime_error("cannot find " + (in_build_tree ? built : installed).string() +
                           ": the command needs the libraries it was built with");
}

UseWatch::UseWatch(Environment& environment) : file_(create_drop_box()) {
  environment[kLauncherFileVariable] = file_;
}

UseWatch::~UseWatch() {
  // A launcher further out was waiting for the same news.
  const char* outer = std::getenv(kLauncherFileVariable);
  if (outer != nullptr && saw_use()) std::fstream(outer, std::ios::in | std::ios::out) << '+';
  std::error_code ignored;
  fs::remove(file_, ignored);
}

bool UseWatch::saw_use() const {
  std::error_code error;
  return fs::file_size(file_, error) > 0 && !error;
}

}  // namespace stillpoint::launch
