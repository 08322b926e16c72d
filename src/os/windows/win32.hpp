// The system's headers, and the calls that they leave out.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

#include <winternl.h>

#include <stillpoint/address.hpp>

#include <span>
#include <string_view>

// mingw's headers have these only for x64.
#ifndef CONTEXT_EXCEPTION_REQUEST
#define CONTEXT_EXCEPTION_ACTIVE WOW64_CONTEXT_EXCEPTION_ACTIVE
#define CONTEXT_SERVICE_ACTIVE WOW64_CONTEXT_SERVICE_ACTIVE
#define CONTEXT_EXCEPTION_REQUEST WOW64_CONTEXT_EXCEPTION_REQUEST
#define CONTEXT_EXCEPTION_REPORTING WOW64_CONTEXT_EXCEPTION_REPORTING
#endif

extern "C" {
NTSTATUS NTAPI NtAlertThreadByThreadId(HANDLE id);
NTSTATUS NTAPI NtWaitForAlertByThreadId(const void* address, const LARGE_INTEGER* timeout);
NTSTATUS NTAPI NtGetNextThread(HANDLE process, HANDLE previous, ACCESS_MASK access,
                               ULONG attributes, ULONG flags, HANDLE* next);
#ifdef __MINGW32__
HRESULT WINAPI SetThreadDescription(HANDLE thread, const wchar_t* description);
#endif
BOOLEAN NTAPI RtlDllShutdownInProgress();
NTSTATUS NTAPI RtlUnicodeToUTF8N(char* to, ULONG room, ULONG* written, const wchar_t* from,
                                 ULONG bytes);
}

// Has the loader call function(module, reason, reserved) as it would a DllMain, in a static build
// too. The loader's lock is held.
#ifdef _MSC_VER
#pragma section(".CRT$XLS", read)
#define SP_ON_LOADER_EVENTS(function) \
  extern __declspec(allocate(".CRT$XLS")) const PIMAGE_TLS_CALLBACK function##_entry = function
#else
#define SP_ON_LOADER_EVENTS(function) \
  [[gnu::used, gnu::section(".CRT$XLS")]] const PIMAGE_TLS_CALLBACK function##_entry = function
#endif

namespace stillpoint::os {

// The start of a thread's environment block, whose layout is the same in every release.
struct ThreadEnvironment {
  NT_TIB stack;
  void* unused[4];
  void** thread_sections;
  PEB* process;
};

inline const ThreadEnvironment& own_environment() {
  return *reinterpret_cast<const ThreadEnvironment*>(NtCurrentTeb());
}

inline HANDLE as_handle(Address handle) { return pointer_to(handle); }

// True once ExitProcess has killed every other thread, wherever it was.
inline bool process_is_exiting() { return RtlDllShutdownInProgress() != 0; }

bool under_wine();

// Cut to fit, and terminated. Takes no lock.
inline void to_utf8(std::wstring_view text, std::span<char> buffer) {
  ULONG written = 0;
  RtlUnicodeToUTF8N(buffer.data(), static_cast<ULONG>(buffer.size() - 1), &written, text.data(),
                    static_cast<ULONG>(text.size() * sizeof(wchar_t)));
  buffer[written] = '\0';
}

inline std::wstring_view text_of(const UNICODE_STRING& text) {
  return {text.Buffer, text.Length / sizeof(wchar_t)};
}

// Puts the thread's last error back as it was.
class [[nodiscard]] LastErrorKept {
 public:
  LastErrorKept() = default;
  ~LastErrorKept() { SetLastError(error_); }
  LastErrorKept(const LastErrorKept&) = delete;
  LastErrorKept& operator=(const LastErrorKept&) = delete;

 private:
  DWORD error_ = GetLastError();
};

}  // namespace stillpoint::os
