#include "os/inspection.hpp"

#include <stillpoint/system.hpp>

#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstdlib>

#include "base/text_writer.hpp"
#include "os/linux/system_call.hpp"

// Registers a thread-local's destructor. musl has none.
extern "C" [[gnu::weak]] int __cxa_thread_atexit_impl(void (*run)(void*), void* argument,
                                                      void* module);

namespace stillpoint::os {
namespace {

constinit struct sigaction earlier_action = {};
constinit std::atomic<bool>* signal_flag = nullptr;

int open_privately(const char* path, int flags) {
  return open_file(path, flags | O_CREAT | O_NOCTTY, 0600);
}

// A write that begins at the limit on file size would raise SIGXFSZ.
bool may_grow_by(int file, std::size_t bytes) {
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur == RLIM_INFINITY || file_status(file).stx_size + bytes <= limit.rlim_cur;
}

// Writing, unlike lengthening, claims the disk space, so no store to the mapping can fault.
int append_and_map(int file, std::span<const char> contents, std::span<char>& mapped) {
  if (!may_grow_by(file, contents.size())) return EFBIG;
  const long written = system_call(SYS_write, file, contents.data(), contents.size());
  if (written < 0) return static_cast<int>(-written);
  const off_t start = lseek(file, 0, SEEK_CUR) - written;
  if (static_cast<std::size_t>(written) < contents.size()) {
    return ftruncate(file, start) == 0 ? ENOSPC : errno;
  }
  void* pages = mmap(nullptr, contents.size(), PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
  if (pages == MAP_FAILED) return errno;
  mapped = {static_cast<char*>(pages), contents.size()};
  return 0;
}

void on_signal(int signal, siginfo_t* information, void* context) {
  signal_flag->store(true, std::memory_order_relaxed);
  if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) return;
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, information, context);
  } else {
    earlier_action.sa_handler(signal);
  }
}

}  // namespace

const char* trusted_variable(const char* name) { return secure_getenv(name); }

std::uint64_t own_process_id() { return system_call(SYS_getpid); }

int append_and_map(const char* path, std::span<const char> contents, std::span<char>& mapped) {
  const int file = open_privately(path, O_RDWR | O_APPEND);
  if (file < 0) return -file;
  const int saved_errno = errno;
  const int error = append_and_map(file, contents, mapped);
  system_call(SYS_close, file);
  errno = saved_errno;
  return error;
}

void unmap_appended(std::span<char> mapped) { munmap(mapped.data(), mapped.size()); }

WholeFile::WholeFile(const char* path) : path_(path) {
  TextWriter draft(draft_);
  draft << path << ".part" << own_process_id() << '-' << monotonic_time().count();
  struct stat status = {};
  if (*path == '\0') {
    error_ = ENOENT;
  } else if (draft.truncated()) {
    error_ = ENAMETOOLONG;
  } else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
    error_ = S_ISDIR(status.st_mode) ? EISDIR : EEXIST;
  } else if (file_ = open_privately(draft_.data(), O_WRONLY | O_EXCL); file_ < 0) {
    error_ = static_cast<int>(-file_);
  }
}

WholeFile::~WholeFile() {
  if (file_ < 0) return;
  system_call(SYS_close, file_);
  unlink(draft_.data());
}

void WholeFile::write(std::string_view bytes) {
  if (error_ == 0 && !may_grow_by(static_cast<int>(file_), bytes.size())) error_ = EFBIG;
  while (error_ == 0 && !bytes.empty()) {
    const long written = system_call(SYS_write, file_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (written != -EINTR) {
      error_ = static_cast<int>(-written);
    }
  }
}

int WholeFile::publish() {
  if (error_ != 0) return error_;
  error_ = static_cast<int>(-system_call(SYS_close, file_));
  file_ = -1;
  if (error_ == 0 && std::rename(draft_.data(), path_) != 0) error_ = errno;
  if (error_ != 0) unlink(draft_.data());
  return error_;
}

void run_as_exit_begins(void (*run)()) {
  if (__cxa_thread_atexit_impl == nullptr) return;
  __cxa_thread_atexit_impl([](void* function) { reinterpret_cast<void (*)()>(function)(); },
                           reinterpret_cast<void*>(run), &signal_flag);
}

void run_at_exit(void (*run)()) { std::atexit(run); }

bool note_signal(int signal, std::atomic<bool>& flag) {
  signal_flag = &flag;
  if (sigaction(signal, nullptr, &earlier_action) != 0) return false;
  struct sigaction action = earlier_action;
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) action.sa_flags = SA_RESTART;
  action.sa_flags |= SA_SIGINFO;
  action.sa_sigaction = on_signal;
  return sigaction(signal, &action, nullptr) == 0;
}

}  // namespace stillpoint::os
