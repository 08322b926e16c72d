// Temporary files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace stillpoint::launch {

// A file with no name, so nothing is left behind however the process ends. Programs' output
// waits here and not in memory: a child's peak RSS starts at its launcher's size.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(ScratchFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~ScratchFile();

  // All of standard input. Empty if that is a terminal or another device. Calls `on_wait` if the
  // writer keeps it waiting.
  static ScratchFile from_standard_input(void (*on_wait)());

  int descriptor() const { return descriptor_; }
  std::uint64_t size() const;
  std::string read(std::uint64_t offset, std::size_t limit) const;
  std::string tail(std::size_t limit) const {
    return read(size() > limit ? size() - limit : 0, limit);
  }

 private:
  int descriptor_;
};

// A private folder, which goes with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Creates an empty file with a fresh name. Anyone may write to it, in case a program changes user.
std::filesystem::path create_drop_box();

}  // namespace stillpoint::launch
