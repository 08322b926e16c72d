// Tools for the tests that are about Windows.
#pragma once

#include <windows.h>

#include <tlhelp32.h>

#include <bit>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace windows_test {

template <typename Function>
Function* function_in(HMODULE module, const char* name) {
  return std::bit_cast<Function*>(GetProcAddress(module, name));
}

inline bool under_wine() {
  return GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != nullptr;
}

// Has libstillpoint call something else in place of a function of the system, by way of its table
// of imports. That is how the tests show it what Microsoft documents and Wine never does.
class [[nodiscard]] Replacement {
 public:
  template <typename Function>
  Replacement(const char* name, Function* substitute) {
    char* base = reinterpret_cast<char*>(GetModuleHandleW(L"stillpoint.dll"));
    const auto* headers = reinterpret_cast<IMAGE_NT_HEADERS*>(
        base + reinterpret_cast<IMAGE_DOS_HEADER*>(base)->e_lfanew);
    const auto* library = reinterpret_cast<IMAGE_IMPORT_DESCRIPTOR*>(
        base + headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress);
    for (; library->Name != 0; ++library) {
      const auto* names = reinterpret_cast<std::size_t*>(base + library->OriginalFirstThunk);
      for (std::size_t index = 0; names[index] != 0; ++index) {
        if (std::string(base + names[index] + sizeof(WORD)) != name) continue;
        slot_ = reinterpret_cast<void**>(base + library->FirstThunk) + index;
        original_ = *slot_;
        store(reinterpret_cast<void*>(substitute));
        return;
      }
    }
    std::fprintf(stderr, "stillpoint.dll does not import %s\n", name);
    std::abort();
  }
  ~Replacement() { store(original_); }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

 private:
  void store(void* function) {
    DWORD before = 0;
    VirtualProtect(slot_, sizeof *slot_, PAGE_READWRITE, &before);
    *slot_ = function;
    VirtualProtect(slot_, sizeof *slot_, before, &before);
  }

  void** slot_;
  void* original_;
};

inline std::vector<DWORD> thread_ids() {
  std::vector<DWORD> ids;
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 entry{};
  entry.dwSize = sizeof entry;
  for (BOOL more = Thread32First(snapshot, &entry); more != 0;
       more = Thread32Next(snapshot, &entry)) {
    if (entry.th32OwnerProcessID == GetCurrentProcessId()) ids.push_back(entry.th32ThreadID);
  }
  CloseHandle(snapshot);
  return ids;
}

// A thread that no library has a hand in.
inline HANDLE start_plain_thread(const std::function<void()>& body, DWORD flags = 0) {
  const auto run = [](void* erased) WINAPI -> DWORD {
    const std::function<void()> own = *static_cast<std::function<void()>*>(erased);
    delete static_cast<std::function<void()>*>(erased);
    own();
    return 0;
  };
  return CreateThread(nullptr, 0, run, new std::function<void()>(body), flags, nullptr);
}

// Returns its exit code.
inline DWORD join(HANDLE thread) {
  DWORD code = 0;
  WaitForSingleObject(thread, INFINITE);
  GetExitCodeThread(thread, &code);
  CloseHandle(thread);
  return code;
}

// Runs `body` on a fiber of the system, and gives it the fiber to switch back to.
inline void on_system_fiber(const std::function<void(void* home)>& body) {
  struct Errand {
    const std::function<void(void*)>& body;
    void* home;
  } errand{body, ConvertThreadToFiber(nullptr)};
  const auto run = [](void* erased) WINAPI {
    const Errand& own = *static_cast<Errand*>(erased);
    own.body(own.home);
    SwitchToFiber(own.home);
  };
  void* fiber = CreateFiber(0, run, &errand);
  SwitchToFiber(fiber);
  DeleteFiber(fiber);
  ConvertFiberToThread();
}

// Loads and unloads a DLL whose DllMain runs `body`, and so holds the loader's lock meanwhile.
inline void inside_dll_main(const std::function<void()>& body) {
  HMODULE library = LoadLibraryW(L"windows_hook.dll");
  const auto run = [](const void* erased) {
    (*static_cast<const std::function<void()>*>(erased))();
  };
  function_in<void(void (*)(const void*), const void*)>(library, "run_at_detach")(run, &body);
  FreeLibrary(library);
}

}  // namespace windows_test
