// Puts libraries under a program that was not linked against them.
#pragma once

#include <filesystem>
#include <string_view>

#include "launch/process.hpp"

namespace stillpoint::launch {

inline constexpr std::string_view kCollectorLibrary = "libgc.so.1";

// One of our libraries, found relative to this executable in a build tree or an installation.
std::filesystem::path find_own_library(std::string_view file_name);

// Has the loader take `library` before any other, whatever the program's RPATH says.
void inject(const std::filesystem::path& library, Environment& environment);

// Learns whether any process started with `environment` initialised our collector.
// <stillpoint/launcher.hpp> is the other end.
class UseWatch {
 public:
  explicit UseWatch(Environment& environment);
  ~UseWatch();
  UseWatch(const UseWatch&) = delete;
  UseWatch& operator=(const UseWatch&) = delete;

  bool saw_use() const;

 private:
  std::filesystem::path file_;
};

}  // namespace stillpoint::launch
