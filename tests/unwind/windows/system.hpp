// What the tests of unwinding, faults and dumps need from Windows.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <sstream>
#include <thread>

#include "os/windows/pe_image.hpp"
// After the rest.
#include <psapi.h>

#include "unwind/generated_code.hpp"

#ifdef _WIN64
#include "unwind/windows/table_walk.hpp"
#else
#include "unwind/libgcc_walk.hpp"
#endif

namespace stillpoint::testing {

// Links through the system's libraries.

inline std::uint64_t through_qsort(const Link* link) {
  int numbers[2] = {};
  const auto compare = [](void* rest, const void*, const void*) {
    return static_cast<int>(run_chain(static_cast<const Link*>(rest)) & 0);
  };
  qsort_s(numbers, 2, sizeof(int), compare, const_cast<Link*>(link));
  return 0;
}

inline std::uint64_t through_an_initializer(const Link* link) {
  struct Callback {
    static BOOL CALLBACK run(INIT_ONCE*, void* rest, void**) {
      return static_cast<BOOL>(run_chain(static_cast<const Link*>(rest)) | 1);
    }
  };
  INIT_ONCE once = INIT_ONCE_STATIC_INIT;
  InitOnceExecuteOnce(&once, Callback::run, const_cast<Link*>(link), nullptr);
  return 0;
}

// Adds a vectored handler for good. `function` says whether it has dealt with the exception.
template <typename Function>
void* add_handler(bool in_front, Function /*function*/) {
  struct Handler {
    static LONG CALLBACK run(EXCEPTION_POINTERS* exception) {
      return Function()(*exception->ExceptionRecord, *exception->ContextRecord)
                 ? EXCEPTION_CONTINUE_EXECUTION
                 : EXCEPTION_CONTINUE_SEARCH;
    }
  };
  return AddVectoredExceptionHandler(in_front, Handler::run);
}

// Through the handler of an exception.
inline std::uint64_t through_an_interruption(const Link* link) {
  static constexpr DWORD kCode = 0xe0000001;
  [[maybe_unused]] static void* const handler =
      add_handler(true, [](const EXCEPTION_RECORD& record, CONTEXT&) {
        if (record.ExceptionCode != kCode) return false;
        return run_chain(pointer_to<const Link>(record.ExceptionInformation[0])), true;
      });
  const ULONG_PTR rest = address_of(link);
  RaiseException(kCode, 0, 1, &rest);
  return 0;
}

// On x86, libgcc stops at the first frame of the system's, and ours can only follow frame pointers.
inline bool has_wrong_rules(Address /*instruction*/) { return false; }

inline constexpr bool kHasFrameRegistry = true;
inline constexpr bool kSystemHasTables = sizeof(Address) == 8;

// Those that the system's unwinder crosses.
inline std::vector<Link> links_through_the_system() {
  if (!kSystemHasTables) return {};
  return {{through_qsort}, {through_an_initializer}, {through_an_interruption}};
}

// Handlers run on the thread's own stack.
struct ScopedSignalStack {
  ScopedSignalStack() {}  // NOLINT(modernize-use-equals-default): or the variable counts as unused.
};

// After each instruction of run_chain_stepping.
inline void call_at_each_step(void (*function)(void* system_context)) {
  static void (*current)(void*) = nullptr;
  current = function;
  [[maybe_unused]] static void* const handler =
      add_handler(true, [](const EXCEPTION_RECORD& record, CONTEXT& context) {
        constexpr DWORD kTrapFlag = 0x100;
        constexpr std::uint8_t kPopFlags = 0x9d;
        static bool was_at_pop = false;
        if (record.ExceptionCode != EXCEPTION_SINGLE_STEP) return false;
        // The system has cleared the flag. The stepping ends with the instruction that pops it.
        if (!was_at_pop) context.EFlags |= kTrapFlag;
        was_at_pop = *static_cast<const std::uint8_t*>(record.ExceptionAddress) == kPopFlags;
        current(&context);
        return true;
      });
}

// The access is tried again when it returns.
inline void call_on_access_fault(void (*function)()) {
  static void (*current)() = nullptr;
  current = function;
  add_handler(true, [](const EXCEPTION_RECORD& record, CONTEXT&) {
    return record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION && (current(), true);
  });
}

// Runs `handler` while the thread stands still at any instruction.
inline void interrupt(std::thread& thread, void (*handler)()) {
  HANDLE handle = pthread_gethandle(thread.native_handle());
  CONTEXT context;
  context.ContextFlags = CONTEXT_CONTROL;
  SuspendThread(handle);
  GetThreadContext(handle, &context);
  handler();
  ResumeThread(handle);
}

// The first link is generated, and the rest throw.
inline void expect_no_exception_to_cross(const Link* chain) {
#ifdef _WIN64
  // The system would guess its way across, with any outcome.
  DWORD64 base = 0;
  EXPECT_EQ(RtlLookupFunctionEntry(reinterpret_cast<Address>(chain->function), &base, nullptr),
            nullptr);
#else
  EXPECT_DEATH(run_chain(chain), "terminate");
#endif
}

inline AddressRange map_inaccessible(std::size_t bytes) {
  return AddressRange::of(VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_NOACCESS),
                          bytes);
}

inline void set_accessible(AddressRange pages, bool accessible) {
  DWORD old = 0;
  EXPECT_TRUE(VirtualProtect(pointer_to(pages.begin), pages.size(),
                             accessible ? PAGE_READWRITE : PAGE_NOACCESS, &old));
}

// No code of the kernel's runs in a process.
inline AddressRange code_of_the_kernel() { return {}; }
inline long read_coarse_clock() { return static_cast<long>(GetTickCount()); }

// The .eh_frame of the module that holds `address`, if it has one.
inline AddressRange records_near(Address address) {
  MEMORY_BASIC_INFORMATION region;
  VirtualQuery(pointer_to(address), &region, sizeof region);
  return os::PeImage(address_of(region.AllocationBase)).eh_frame();
}

inline std::size_t peak_memory_bytes() {
  PROCESS_MEMORY_COUNTERS counters = {};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters.PeakWorkingSetSize;
}

class Library {
 public:
  explicit Library(const char* path) : handle_(LoadLibraryA(path)) { EXPECT_NE(handle_, nullptr); }
  ~Library() { FreeLibrary(handle_); }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  Address find(const char* name) const {
    return reinterpret_cast<Address>(GetProcAddress(handle_, name));
  }

 private:
  HMODULE handle_;
};

inline std::string place_of(Address address) {
  HMODULE module = nullptr;
  char path[MAX_PATH] = "generated code";
  if (GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, pointer_to<char>(address),
                         &module) != 0) {
    GetModuleFileNameA(module, path, sizeof path);
  }
  return (std::ostringstream() << path << "+0x" << std::hex << address - address_of(module)).str();
}

// On a thread of its own, with a stack that is quick to overflow.
inline void run_on_small_stack(std::function<void()> body) {
  static constexpr DWORD kFinished = 42;
  struct Start {
    static DWORD WINAPI run(void* function) {
      return (*static_cast<std::function<void()>*>(function))(), kFinished;
    }
  };
  HANDLE thread =
      CreateThread(nullptr, 1 << 20, Start::run, &body, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  WaitForSingleObject(thread, INFINITE);
  DWORD code = 0;
  GetExitCodeThread(thread, &code);
  EXPECT_EQ(code, kFinished)
      << "Wine ends a thread that has no stack left, and lets the rest go on";
  CloseHandle(thread);
}

// With less, any fault may become an overflow.
inline constexpr std::size_t kStackToReportAFault = 4096;

// Of a thread that is prepared for faults.
inline Address end_of_usable_stack() {
  ULONG reserve = 0;
  SetThreadStackGuarantee(&reserve);
  ULONG_PTR low = 0;
  ULONG_PTR high = 0;
  GetCurrentThreadStackLimits(&low, &high);
  return low + 4096 + reserve;
}

}  // namespace stillpoint::testing
