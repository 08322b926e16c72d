#include "launch/scratch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "launch/linux/system_call.hpp"

namespace stillpoint::launch {
namespace {

struct NamedFile {
  std::string path;
  int descriptor;
};

constexpr const char* kNamePattern = "/stillpoint-XXXXXX";

// Absolute, so that a name stays good when a program changes directory.
std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return std::filesystem::absolute(chosen && *chosen ? chosen : "/tmp");
}

NamedFile create_temporary() {
  const std::string folder = temporary_folder();
  std::string path = folder + kNamePattern;
  const std::string what = "cannot create a temporary file in " + folder;
  const int first = or_throw(mkostemp(path.data(), O_CLOEXEC), what);
  // If a standard stream is closed, the file must not take its place.
  const int descriptor = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  return {path, or_throw(descriptor, what)};
}

}  // namespace

ScratchFile::ScratchFile() {
  const NamedFile file = create_temporary();
  unlink(file.path.c_str());
  descriptor_ = file.descriptor;
}

ScratchFile::~ScratchFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

ScratchFile ScratchFile::from_standard_input(void (*on_wait)()) {
  constexpr int kPatienceMilliseconds = 1000;
  constexpr std::uint64_t kLimit = std::uint64_t{4} << 30;
  ScratchFile file;
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) return file;
  pollfd input{STDIN_FILENO, POLLIN, 0};
  for (int patience = kPatienceMilliseconds; file.size() <= kLimit;) {
    if (poll(&input, 1, patience) == 0) {
      on_wait();
      patience = -1;
      continue;
    }
    char buffer[65536];
    const ssize_t count =
        or_throw(::read(STDIN_FILENO, buffer, sizeof buffer), "cannot read standard input");
    if (count == 0) return file;
    for (ssize_t done = 0; done < count;) {
      done += or_throw(write(file.descriptor_, buffer + done, count - done),
                       "cannot keep a copy of standard input");
    }
  }
  throw std::runtime_error("standard input is longer than 4 GiB; have the command open it itself");
}

std::uint64_t ScratchFile::size() const {
  struct stat status{};
  or_throw(fstat(descriptor_, &status), "cannot examine a temporary file");
  return status.st_size;
}

std::string ScratchFile::read(std::uint64_t offset, std::size_t limit) const {
  std::string text(limit, '\0');
  text.resize(or_throw(pread(descriptor_, text.data(), limit, static_cast<off_t>(offset)),
                       "cannot read a temporary file"));
  return text;
}

ScratchFolder::ScratchFolder() {
  const std::string folder = temporary_folder();
  const std::string what = "cannot create a temporary folder in " + folder;
  std::string path = folder + kNamePattern;
  or_throw(mkdtemp(path.data()) != nullptr ? 0 : -1, what);
  path_ = path;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path create_drop_box() {
  const NamedFile file = create_temporary();
  fchmod(file.descriptor, S_IRUSR | S_IWUSR | S_IWGRP | S_IWOTH);
  close(file.descriptor);
  return file.path;
}

}  // namespace stillpoint::launch
