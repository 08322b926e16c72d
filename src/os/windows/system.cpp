#include <stillpoint/launcher.hpp>
#include <stillpoint/system.hpp>

#include <algorithm>
#include <bit>

#include "os/windows/win32.hpp"

#include <psapi.h>

namespace stillpoint {
namespace {

constinit bool found_wine = false;
constinit unsigned cpus_in_machine = 1;

// Now, because asking may take the lock of the loader or of the heap.
void NTAPI learn_of_machine(void*, DWORD reason, void*) {
  if (reason != DLL_PROCESS_ATTACH) return;
  found_wine = GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "wine_get_version") != nullptr;
  cpus_in_machine = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}
SP_ON_LOADER_EVENTS(learn_of_machine);

template <typename Answer>
bool query_job(JOBOBJECTINFOCLASS question, Answer& answer) {
  const os::LastErrorKept kept;
  return QueryInformationJobObject(nullptr, question, &answer, sizeof answer, nullptr) != 0;
}

// The masks are zero, or describe one group only, in a process that may use several.
unsigned cpus_in_affinity(unsigned all) {
  DWORD_PTR own = 0;
  DWORD_PTR possible = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &possible);
  return own == possible && sizeof own == 8 ? all : std::popcount(own);
}

// A job's cap is in hundredths of a percent of the whole machine.
unsigned cpus_in_job_quota(unsigned all) {
  JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate{};
  constexpr DWORD kCapped =
      JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
  const bool capped = query_job(JobObjectCpuRateControlInformation, rate) &&
                      (rate.ControlFlags & kCapped) == kCapped;
  return capped ? (all * rate.CpuRate + 9'999) / 10'000 : all;
}

}  // namespace

bool os::under_wine() { return found_wine; }

// ExitProcess leaves one thread, as a fork does, and the same state has to be let go of.
std::uint32_t process_generation() { return os::process_is_exiting() ? 2 : 1; }

std::chrono::nanoseconds monotonic_time() {
  constexpr std::int64_t kPerSecond = 1'000'000'000;
  constexpr std::int64_t kUsualFrequency = 10'000'000;
  static constinit std::atomic<std::int64_t> known_frequency{0};
  LARGE_INTEGER answer;
  if (known_frequency.load(std::memory_order_relaxed) == 0) {
    QueryPerformanceFrequency(&answer);
    known_frequency.store(answer.QuadPart, std::memory_order_relaxed);
  }
  const std::int64_t frequency = known_frequency.load(std::memory_order_relaxed);
  QueryPerformanceCounter(&answer);
  const std::int64_t ticks = answer.QuadPart;
  return std::chrono::nanoseconds(frequency == kUsualFrequency
                                      ? ticks * (kPerSecond / kUsualFrequency)
                                      : ticks / frequency * kPerSecond +
                                            ticks % frequency * kPerSecond / frequency);
}

unsigned usable_cpu_count() {
  const unsigned all = cpus_in_machine;
  return std::max(1U, std::min(cpus_in_affinity(all), cpus_in_job_quota(all)));
}

// A job limits what is committed, whether it is ever touched or not.
std::optional<std::size_t> address_space_limit() {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  if (!query_job(JobObjectExtendedLimitInformation, job)) return std::nullopt;
  const DWORD flags = job.BasicLimitInformation.LimitFlags;
  const std::size_t lowest = std::min<std::size_t>(
      (flags & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0 ? job.ProcessMemoryLimit : SIZE_MAX,
      (flags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0 ? job.JobMemoryLimit : SIZE_MAX);
  if (lowest == SIZE_MAX) return std::nullopt;
  return lowest;
}

std::optional<MemoryLimit> memory_limit() {
  const std::optional<std::size_t> limit = address_space_limit();
  if (!limit) return std::nullopt;
  PROCESS_MEMORY_COUNTERS counters{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return MemoryLimit{*limit, counters.PagefileUsage};
}

// The stillpoint command is for Linux only.
void notify_launcher() {}

}  // namespace stillpoint
