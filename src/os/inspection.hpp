// What inspecting the collector needs from a system. Nothing here calls malloc or stdio, or is a
// cancellation point. Errors are errno's numbers, and zero is success.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace stillpoint::os {

using Path = std::array<char, 4096>;

// Null in a process with raised privileges, whose environment is not its own.
const char* trusted_variable(const char* name);

std::uint64_t own_process_id();

// Appends `contents` to the file in one piece, whatever other processes append, and maps that
// piece. What is stored there reaches the file however the process ends, and no descriptor stays
// open. Every piece has the same size, a multiple of 64 KiB.
int append_and_map(const char* path, std::span<const char> contents, std::span<char>& mapped);
void unmap_appended(std::span<char> mapped);

// A file that only its owner can read, and that takes its name only once it is whole.
class WholeFile {
 public:
  // `path` must outlive this. It refuses to replace anything but a regular file.
  explicit WholeFile(const char* path);
  ~WholeFile();
  WholeFile(const WholeFile&) = delete;
  WholeFile& operator=(const WholeFile&) = delete;

  // The first error, after which nothing is written.
  int error() const { return error_; }
  void write(std::string_view bytes);
  int publish();

 private:
  const char* path_;
  Path draft_;
  std::intptr_t file_ = -1;
  int error_ = 0;
};

// If the calling thread is the first one and comes to call exit, `run` comes before every exit
// handler and static destructor. Where a system has no way to do that, it never runs. This one does
// call malloc, and the loader.
void run_as_exit_begins(void (*run)());

// Has `run` called among the exit handlers, while the other threads are still there.
void run_at_exit(void (*run)());

// From now on `signal` sets the flag, and then goes to any handler that it had. Once only.
bool note_signal(int signal, std::atomic<bool>& flag);

}  // namespace stillpoint::os
