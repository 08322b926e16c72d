#include "os/inspection.hpp"

#include <stillpoint/system.hpp>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/text_writer.hpp"
#include "os/windows/win32.hpp"

namespace stillpoint::os {
namespace {

int last_error() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
      return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
      return EACCES;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
      return ENOMEM;
    default:
      return EIO;
  }
}

HANDLE handle_of(std::intptr_t file) { return reinterpret_cast<HANDLE>(file); }

int write_all(HANDLE file, std::span<const char> bytes) {
  DWORD written = 0;
  if (WriteFile(file, bytes.data(), static_cast<DWORD>(bytes.size()), &written, nullptr) == 0) {
    return last_error();
  }
  return written == bytes.size() ? 0 : ENOSPC;
}

// The processes take turns by locking a byte that the file will never reach.
int append_and_map(HANDLE file, std::span<const char> contents, std::span<char>& mapped) {
  OVERLAPPED turn = {};
  turn.OffsetHigh = MAXLONG;
  if (LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &turn) == 0) return last_error();
  LARGE_INTEGER start = {};
  int error =
      SetFilePointerEx(file, {}, &start, FILE_END) != 0 ? write_all(file, contents) : last_error();
  UnlockFileEx(file, 0, 1, 0, &turn);
  if (error != 0) return error;

  HANDLE section = CreateFileMappingW(file, nullptr, PAGE_READWRITE, 0, 0, nullptr);
  if (section == nullptr) return last_error();
  if (void* view =
          MapViewOfFile(section, FILE_MAP_WRITE, start.HighPart, start.LowPart, contents.size())) {
    mapped = {static_cast<char*>(view), contents.size()};
  } else {
    error = last_error();
  }
  CloseHandle(section);
  return error;
}

}  // namespace

const char* trusted_variable(const char* name) { return std::getenv(name); }

std::uint64_t own_process_id() { return GetCurrentProcessId(); }

int append_and_map(const char* path, std::span<const char> contents, std::span<char>& mapped) {
  HANDLE file = CreateFileA(path, GENERIC_READ | GENERIC_WRITE,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) return last_error();
  const int error = append_and_map(file, contents, mapped);
  CloseHandle(file);
  return error;
}

void unmap_appended(std::span<char> mapped) { UnmapViewOfFile(mapped.data()); }

// Who may read it is inherited from its folder.
WholeFile::WholeFile(const char* path) : path_(path) {
  TextWriter draft(draft_);
  draft << path << ".part" << own_process_id() << '-' << monotonic_time().count();
  const DWORD attributes = GetFileAttributesA(path);
  if (*path == '\0') {
    error_ = ENOENT;
  } else if (draft.truncated()) {
    error_ = ENAMETOOLONG;
  } else if (attributes != INVALID_FILE_ATTRIBUTES &&
             (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    error_ = EISDIR;
  } else {
    file_ = reinterpret_cast<std::intptr_t>(CreateFileA(
        draft_.data(), GENERIC_WRITE, 0, nullptr, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr));
    if (handle_of(file_) == INVALID_HANDLE_VALUE) error_ = last_error();
  }
}

WholeFile::~WholeFile() {
  if (handle_of(file_) == INVALID_HANDLE_VALUE) return;
  CloseHandle(handle_of(file_));
  DeleteFileA(draft_.data());
}

void WholeFile::write(std::string_view bytes) {
  if (error_ == 0) error_ = write_all(handle_of(file_), bytes);
}

int WholeFile::publish() {
  if (error_ != 0) return error_;
  CloseHandle(handle_of(file_));
  file_ = -1;
  if (MoveFileExA(draft_.data(), path_, MOVEFILE_REPLACE_EXISTING) != 0) return 0;
  error_ = last_error();
  DeleteFileA(draft_.data());
  return error_;
}

void run_as_exit_begins(void (*)()) {}

// A DLL's own handlers run once ExitProcess has killed the other threads, with whatever they held.
// The program's are kept by its C runtime, which may be either.
void run_at_exit(void (*run)()) {
  for (const auto& [library, name] :
       {std::pair{L"ucrtbase.dll", "_crt_atexit"}, {L"msvcrt.dll", "atexit"}}) {
    HMODULE runtime = GetModuleHandleW(library);
    if (void* add =
            runtime != nullptr ? reinterpret_cast<void*>(GetProcAddress(runtime, name)) : nullptr) {
      reinterpret_cast<int (*)(void (*)())>(add)(run);
    }
  }
}

// No other process can send one.
bool note_signal(int, std::atomic<bool>&) { return false; }

}  // namespace stillpoint::os
