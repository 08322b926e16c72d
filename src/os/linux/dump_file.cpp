#include "os/dump_file.hpp"

#include <stillpoint/system.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "os/linux/system_call.hpp"
#include "os/threads.hpp"

namespace stillpoint::os {
namespace {

// A crashed process has its signals blocked, so nothing here may wait for ever.
constexpr std::chrono::seconds kPatience{5};

bool is_regular(int file) { return S_ISREG(file_status(file).stx_mode); }

bool wait_until_writable(int file) {
  pollfd request = {file, POLLOUT, 0};
  KernelTimeout timeout = to_timeout(kPatience);
  return system_call(SYS_ppoll, &request, 1, &timeout, nullptr, 0) != 0;
}

}  // namespace

std::uint64_t current_process_id() { return process_id(); }

std::string_view working_directory(std::span<char> buffer) {
  return system_call(SYS_getcwd, buffer.data(), buffer.size()) > 0 &&
                 is_absolute({buffer.data(), 1})
             ? buffer.data()
             : "";
}

bool is_absolute(std::string_view path) { return path.starts_with('/'); }

int file_of(int descriptor) { return descriptor; }

// Only its owner may read it, since registers can hold secrets.
int create_dump_file(const char* path) {
  const int file = open_file(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY, 0600);
  if (file < 0 || !is_regular(file)) return file;
  const auto deadline = monotonic_time() + kPatience;
  while (system_call(SYS_flock, file, LOCK_EX | LOCK_NB) == -EWOULDBLOCK &&
         monotonic_time() < deadline) {
    sleep_for(std::chrono::milliseconds(1));
  }
  cut_at(file, 0);
  return file;
}

void close_file(int file) { system_call(SYS_close, file); }

std::optional<std::uint64_t> rewritable_position(int file) {
  if (!is_regular(file) || (system_call(SYS_fcntl, file, F_GETFL) & O_APPEND) != 0)
    return std::nullopt;
  return lseek(file, 0, SEEK_CUR);
}

bool write_at(int file, std::uint64_t position, std::string_view bytes) {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (position + bytes.size() > limit.rlim_cur) return false;
  move_to(file, position);
  return write_all(file, bytes);
}

void cut_at(int file, std::uint64_t position) {
  while (ftruncate(file, static_cast<off_t>(position)) != 0 && errno == EINTR) {
  }
}

void move_to(int file, std::uint64_t position) {
  lseek(file, static_cast<off_t>(position), SEEK_SET);
}

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const long written = system_call(SYS_write, file, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (written != -EINTR && (written != -EAGAIN || !wait_until_writable(file))) {
      return false;
    }
  }
  return true;
}

}  // namespace stillpoint::os
