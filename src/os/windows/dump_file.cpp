// A file is a HANDLE here, of which only 32 bits are ever in use.
#include "os/dump_file.hpp"

#include <stillpoint/system.hpp>

#include <io.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <iterator>

#include "os/windows/win32.hpp"

namespace stillpoint::os {
namespace {

constexpr std::chrono::seconds kPatience{5};

HANDLE handle_of(int file) { return LongToHandle(file); }

bool keep_trying(auto attempt) {
  const auto deadline = monotonic_time() + kPatience;
  while (!attempt()) {
    if (monotonic_time() > deadline) return false;
    Sleep(1);
  }
  return true;
}

// GetFullPathName takes the lock of the process's parameters, which a suspended thread may hold.
DWORD resolve(const wchar_t* path, std::span<wchar_t> full) {
  constexpr std::size_t kLockWord = 7;  // FastPebLock.
  auto* lock = reinterpret_cast<CRITICAL_SECTION**>(own_environment().process)[kLockWord];
  if (!keep_trying([lock] { return TryEnterCriticalSection(lock) != 0; })) return 0;
  const DWORD size = GetFullPathNameW(path, static_cast<DWORD>(full.size()), full.data(), nullptr);
  LeaveCriticalSection(lock);
  return size < full.size() ? size : 0;
}

// The kernel's form of a path, which CreateFile would make on the heap. Empty if there is none.
std::span<wchar_t> to_native_path(const char* path, std::span<wchar_t> buffer) {
  constexpr std::wstring_view kRoot = L"\\??\\";
  constexpr std::wstring_view kNetworkRoot = L"\\??\\UNC";
  wchar_t wide[kMaxPathBytes];
  if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, std::size(wide)) == 0) {
    return {};
  }
  wchar_t* begin = buffer.data() + kNetworkRoot.size();
  const std::wstring_view full(begin, resolve(wide, buffer.subspan(kNetworkRoot.size())));
  if (full.empty()) return {};
  wchar_t* const end = begin + full.size();

  std::wstring_view root = kRoot;
  if (full.starts_with(L"\\\\?\\") || full.starts_with(L"\\\\.\\")) {
    begin += kRoot.size();
  } else if (full.starts_with(L"\\\\")) {
    begin += 1;
    root = kNetworkRoot;
  }
  return {std::ranges::copy_backward(root, begin).out, end};
}

std::optional<std::uint64_t> seek(int file, std::uint64_t distance, DWORD origin) {
  LARGE_INTEGER position;
  position.QuadPart = static_cast<LONGLONG>(distance);
  if (SetFilePointerEx(handle_of(file), position, &position, origin) == 0) return std::nullopt;
  return position.QuadPart;
}

bool is_regular(int file) { return GetFileType(handle_of(file)) == FILE_TYPE_DISK; }

}  // namespace

std::uint64_t current_process_id() { return GetCurrentProcessId(); }

std::string_view working_directory(std::span<char> buffer) {
  wchar_t wide[kMaxPathBytes];
  to_utf8({wide, resolve(L".", wide)}, buffer);
  return buffer.data();
}

// Some of these depend on the current drive, but none can be appended to a directory.
bool is_absolute(std::string_view path) {
  return path.starts_with('/') || path.starts_with('\\') || (path.size() >= 2 && path[1] == ':');
}

// A descriptor that appends is moved to the end only by the C runtime's own writes.
int file_of(int descriptor) {
  const int file = descriptor < 0 ? -1 : static_cast<int>(_get_osfhandle(descriptor));
  if (file >= 0 && is_regular(file)) seek(file, 0, FILE_END);
  return file;
}

int create_dump_file(const char* path) {
  constexpr auto kSharingViolation = static_cast<NTSTATUS>(0xc0000043);
  wchar_t buffer[kMaxPathBytes];
  const std::span native = to_native_path(path, buffer);
  if (native.empty()) return -ERROR_INVALID_NAME;
  const auto bytes = static_cast<USHORT>(native.size_bytes());
  UNICODE_STRING name{bytes, bytes, native.data()};
  OBJECT_ATTRIBUTES attributes;
  InitializeObjectAttributes(&attributes, &name, OBJ_CASE_INSENSITIVE, nullptr, nullptr);
  HANDLE handle = nullptr;
  NTSTATUS status = 0;
  keep_trying([&] {
    IO_STATUS_BLOCK result;
    status =
        NtCreateFile(&handle, FILE_GENERIC_WRITE, &attributes, &result, nullptr,
                     FILE_ATTRIBUTE_NORMAL, FILE_SHARE_READ | FILE_SHARE_DELETE, FILE_OVERWRITE_IF,
                     FILE_NON_DIRECTORY_FILE | FILE_SYNCHRONOUS_IO_NONALERT, nullptr, 0);
    return status != kSharingViolation;
  });
  return status >= 0 ? HandleToLong(handle) : -static_cast<int>(RtlNtStatusToDosError(status));
}

void close_file(int file) { CloseHandle(handle_of(file)); }

std::optional<std::uint64_t> rewritable_position(int file) {
  ACCESS_MASK access = 0;
  IO_STATUS_BLOCK result;
  NtQueryInformationFile(handle_of(file), &result, &access, sizeof access, FileAccessInformation);
  if (!is_regular(file) || (access & FILE_WRITE_DATA) == 0) return std::nullopt;
  return seek(file, 0, FILE_CURRENT);
}

bool write_at(int file, std::uint64_t position, std::string_view bytes) {
  return seek(file, position, FILE_BEGIN) && write_all(file, bytes);
}

void cut_at(int file, std::uint64_t position) {
  if (seek(file, position, FILE_BEGIN)) SetEndOfFile(handle_of(file));
}

void move_to(int file, std::uint64_t position) { seek(file, position, FILE_BEGIN); }

bool write_all(int file, std::string_view bytes) {
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
    const auto size = static_cast<DWORD>(bytes.size());
    if (WriteFile(handle_of(file), bytes.data(), size, &written, nullptr) == 0 || written == 0) {
      return false;
    }
  }
  return true;
}

}  // namespace stillpoint::os
