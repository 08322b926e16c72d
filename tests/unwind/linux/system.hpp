// What the tests of unwinding, faults and dumps need from Linux.
#pragma once

#include <gtest/gtest.h>

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <thread>

#include "libc.hpp"
#include "unwind/eh_frame.hpp"
#include "unwind/generated_code.hpp"
#include "unwind/libgcc_walk.hpp"

namespace stillpoint::testing {

// Links through the system's libraries.

inline std::uint64_t through_qsort(const Link* link) {
  int numbers[2] = {};
  const auto compare = [](const void*, const void*, void* rest) {
    return static_cast<int>(run_chain(static_cast<const Link*>(rest)) & 0);
  };
  qsort_r(numbers, 2, sizeof(int), compare, const_cast<Link*>(link));
  return 0;
}

inline std::uint64_t through_the_loader(const Link* link) {
  const auto visit = [](dl_phdr_info*, std::size_t, void* rest) {
    return static_cast<int>(run_chain(static_cast<const Link*>(rest)) | 1);
  };
  dl_iterate_phdr(visit, const_cast<Link*>(link));
  return 0;
}

template <int kFlags>
std::uint64_t through_a_signal(const Link* link) {
  static const Link* rest = nullptr;
  rest = link;
  struct sigaction action = {};
  action.sa_handler = [](int) { run_chain(rest); };
  action.sa_flags = SA_NODEFER | kFlags;
  sigaction(kFlags == 0 ? SIGUSR1 : SIGUSR2, &action, nullptr);
  return raise(kFlags == 0 ? SIGUSR1 : SIGUSR2);
}

inline std::uint64_t through_an_interruption(const Link* link) { return through_a_signal<0>(link); }

// The system's unwinder stops in musl, and in much of glibc for ARM, MIPS and RISC-V.
#if defined(__arm__) || defined(__mips__) || defined(__riscv)
inline constexpr bool kSystemHasTables = false;
#else
inline constexpr bool kSystemHasTables = !kIsMusl;
#endif

// Whether it can be shown generated code. ARM's has no call for that, and the musl target has no
// libgcc_s.
#ifdef __arm__
inline constexpr bool kHasFrameRegistry = false;
#else
inline constexpr bool kHasFrameRegistry = !kIsMusl;
#endif

// Those that the system's unwinder crosses.
inline std::vector<Link> links_through_the_system() {
  std::vector<Link> links = {{through_qsort}, {through_the_loader}};
  if (kThisPlatform.libgcc_crosses_signals) {
    links.insert(links.end(), {{through_a_signal<0>}, {through_a_signal<SA_ONSTACK>}});
  }
  return links;
}

struct Module {
  std::string_view name;
  AddressRange records;  // Its .eh_frame, if it has one, to the end of that segment.
};

inline Module module_at(Address address) {
  std::pair<Address, Module> search{address, {}};
  const auto visit = [](dl_phdr_info* module, std::size_t, void* erased) {
    const auto segment = [module](unsigned type, std::optional<Address> inside) {
      for (const auto& header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
        const auto range =
            AddressRange::of(pointer_to(module->dlpi_addr + header.p_vaddr), header.p_memsz);
        if (header.p_type == type && (!inside || range.contains(*inside))) return range;
      }
      return AddressRange{};
    };
    auto& [wanted, found] = *static_cast<decltype(search)*>(erased);
    if (segment(PT_LOAD, wanted).empty()) return 0;
    const Address first = dwarf::first_record(segment(PT_GNU_EH_FRAME, std::nullopt));
    found = {module->dlpi_name, {first, first != 0 ? segment(PT_LOAD, first).end : 0}};
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

// glibc's plain memcpy for 32-bit x86 does not describe a push around its `rep movs`.
inline bool has_wrong_rules([[maybe_unused]] Address instruction) {
#ifdef __i386__
  constexpr std::string_view kAfterPush =
      "\x89\xc8\xc1\xe9\x02\x83\xe0\x03\xf3\xa5\x89\xc1\xf3\xa4\x58";
  const std::size_t reach = kAfterPush.size() - 1;
  const std::string_view near(pointer_to<char>(instruction - reach), 2 * reach + 1);
  return near.find(kAfterPush) != near.npos;
#else
  return false;
#endif
}

class ScopedSignalStack {
 public:
  ScopedSignalStack() {
    static char bytes[1 << 20];
    stack_t stack = {};
    stack.ss_sp = bytes;
    stack.ss_size = sizeof bytes;
    sigaltstack(&stack, &old_);
  }
  ~ScopedSignalStack() { sigaltstack(&old_, nullptr); }
  ScopedSignalStack(const ScopedSignalStack&) = delete;
  ScopedSignalStack& operator=(const ScopedSignalStack&) = delete;

 private:
  stack_t old_ = {};
};

// After each instruction of run_chain_stepping.
inline void call_at_each_step(void (*function)(void* system_context)) {
  static void (*current)(void*) = nullptr;
  current = function;
  struct sigaction action = {};
  action.sa_sigaction = [](int, siginfo_t*, void* system_context) { current(system_context); };
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
}

// The access is tried again when it returns.
inline void call_on_access_fault(void (*function)()) {
  static void (*current)() = nullptr;
  current = function;
  std::signal(SIGSEGV, [](int) { current(); });
}

// Runs `handler` while the thread stands still at any instruction.
inline void interrupt(std::thread& thread, void (*handler)()) {
  static std::atomic<void (*)()> current{nullptr};
  if (current.exchange(handler) == nullptr) std::signal(SIGUSR1, [](int) { current.load()(); });
  pthread_kill(thread.native_handle(), SIGUSR1);
}

// The first link is generated, and the rest throw.
inline void expect_no_exception_to_cross(const Link* chain) {
  EXPECT_DEATH(run_chain(chain), "terminate");
}

inline AddressRange map_inaccessible(std::size_t bytes) {
  return AddressRange::of(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                          bytes);
}

inline void set_accessible(AddressRange pages, bool accessible) {
  EXPECT_EQ(mprotect(pointer_to(pages.begin), pages.size(),
                     accessible ? PROT_READ | PROT_WRITE : PROT_NONE),
            0);
}

// The vDSO, if there is one.
inline AddressRange code_of_the_kernel() {
  const Address begin = getauxval(AT_SYSINFO_EHDR);
  return {begin, begin != 0 ? begin + 0x2000 : 0};
}

inline long read_coarse_clock() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec;
}

// The .eh_frame of the module that holds `address`, if it has one.
inline AddressRange records_near(Address address) { return module_at(address).records; }

inline std::size_t peak_memory_bytes() {
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) << 10;
}

class Library {
 public:
  explicit Library(const char* path) : handle_(dlopen(path, RTLD_NOW)) {
    EXPECT_NE(handle_, nullptr) << dlerror();
  }
  ~Library() { dlclose(handle_); }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  Address find(const char* name) const { return address_of(dlsym(handle_, name)); }

 private:
  void* handle_;
};

inline std::string place_of(Address address) {
  Dl_info place = {};
  dladdr(pointer_to(address), &place);
  return (std::ostringstream() << (place.dli_fname != nullptr ? place.dli_fname : "generated code")
                               << "+0x" << std::hex << address - address_of(place.dli_fbase))
      .str();
}

// On a thread of its own, with a stack that is quick to overflow.
inline void run_on_small_stack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20);
  pthread_t thread;
  const auto start = [](void* function) -> void* {
    return (*static_cast<std::function<void()>*>(function))(), nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

inline constexpr std::size_t kStackToReportAFault = 0;

// Of a thread that is prepared for faults.
inline Address end_of_usable_stack() { return current_stack().begin; }

}  // namespace stillpoint::testing
