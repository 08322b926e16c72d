// A crash is an exception that reaches the process's last filter, or a call of abort.
//
// On x64 the system looks for handlers by unwinding. If it meets code that it has no table for, or
// a damaged stack, it loses its way and the process dies with no filter called. So a vectored
// handler, behind all the others, offers such exceptions beforehand.
#include <stillpoint/system.hpp>

#include <atomic>
#include <chrono>
#include <csignal>

#include "os/fault_delivery.hpp"
#include "os/threads.hpp"
#include "os/windows/win32.hpp"
#include "windows_facts.hpp"

namespace stillpoint::os {
namespace {

using namespace std::chrono_literals;
using Outlook = Crash::Outlook;

constexpr DWORD kHeapCorruption = 0xc0000374;  // No filter is called for it.
constexpr auto kTimeToDie = 2s;

struct NamedCode {
  DWORD code;
  char name[32];
};

constexpr NamedCode kFaults[] = {
    {EXCEPTION_ACCESS_VIOLATION, "EXCEPTION_ACCESS_VIOLATION"},
    {EXCEPTION_IN_PAGE_ERROR, "EXCEPTION_IN_PAGE_ERROR"},
    {EXCEPTION_STACK_OVERFLOW, "EXCEPTION_STACK_OVERFLOW"},
    {EXCEPTION_ILLEGAL_INSTRUCTION, "EXCEPTION_ILLEGAL_INSTRUCTION"},
    {EXCEPTION_PRIV_INSTRUCTION, "EXCEPTION_PRIV_INSTRUCTION"},
    {EXCEPTION_INT_DIVIDE_BY_ZERO, "EXCEPTION_INT_DIVIDE_BY_ZERO"},
    {EXCEPTION_INT_OVERFLOW, "EXCEPTION_INT_OVERFLOW"},
    {EXCEPTION_BREAKPOINT, "EXCEPTION_BREAKPOINT"},
    {kHeapCorruption, "STATUS_HEAP_CORRUPTION"},
};

using AbortHandler = void (*)(int);

constinit std::atomic<CrashReporter> crash_reporter{nullptr};
constinit std::atomic<LPTOP_LEVEL_EXCEPTION_FILTER> earlier_filter{nullptr};
constinit std::atomic<AbortHandler> earlier_abort_handler{nullptr};

constinit std::atomic<DWORD> reporting_thread{0};
// Only that thread uses these.
constinit DWORD last_to_report = 0;
constinit std::chrono::nanoseconds last_report_time{};
constinit bool has_reported_death = false;

const char* name_of_fault(DWORD code) {
  for (const NamedCode& fault : kFaults) {
    if (fault.code == code) return fault.name;
  }
  return nullptr;
}

// The other threads run again after a report, since ending the process may need their locks. One of
// them that crashes too must not begin to replace the report just as the process ends.
void report(const Crash& crash) {
  const DWORD self = GetCurrentThreadId();
  for (DWORD other = 0; !reporting_thread.compare_exchange_strong(other, self); other = 0) {
    if (other == self) return;
    Sleep(1);
  }
  while (last_to_report != 0 && last_to_report != self &&
         monotonic_time() - last_report_time < kTimeToDie) {
    Sleep(10);
  }
  if (!has_reported_death && crash_reporter.load()(crash)) {
    last_to_report = self;
    last_report_time = monotonic_time();
    has_reported_death = crash.outlook == Outlook::kDying;
  }
  reporting_thread = 0;
}

void report(const EXCEPTION_POINTERS& exception, Outlook outlook) {
  const EXCEPTION_RECORD& record = *exception.ExceptionRecord;
  const char* name = name_of_fault(record.ExceptionCode);
  const bool is_access = record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION ||
                         record.ExceptionCode == EXCEPTION_IN_PAGE_ERROR;
  report({record.ExceptionCode, is_access ? static_cast<int>(record.ExceptionInformation[0]) : 0,
          name != nullptr ? name : "an unhandled exception",
          is_access ? record.ExceptionInformation[1] : address_of(record.ExceptionAddress),
          Context::from_signal(exception.ContextRecord), outlook});
}

LONG CALLBACK before_the_search(EXCEPTION_POINTERS* exception) {
  const DWORD code = exception->ExceptionRecord->ExceptionCode;
  const LastErrorKept kept;
  if (code == kHeapCorruption) {
    report(*exception, Outlook::kDying);
  } else if (cpu::kSystemUnwindsToFindHandlers && name_of_fault(code) != nullptr) {
    report(*exception, Outlook::kUndecided);
  }
  return EXCEPTION_CONTINUE_SEARCH;
}

LONG WINAPI after_the_search(EXCEPTION_POINTERS* exception) {
  const LPTOP_LEVEL_EXCEPTION_FILTER earlier = earlier_filter;
  const LONG verdict = earlier != nullptr ? earlier(exception) : EXCEPTION_CONTINUE_SEARCH;
  if (verdict != EXCEPTION_CONTINUE_EXECUTION) report(*exception, Outlook::kDying);
  return verdict;
}

// The C runtime has put the default action back by now.
void on_abort(int signal) {
  const AbortHandler earlier = earlier_abort_handler;
  if (earlier == SIG_IGN) return;
  if (earlier != SIG_DFL) earlier(signal);
  Crash crash{SIGABRT, 0, "SIGABRT", std::nullopt, {}, Outlook::kDying};
  crash.context.capture();
  report(crash);
  if (earlier == SIG_DFL) std::raise(signal);
}

}  // namespace

// Only once, since a filter that was installed since may pass exceptions on to ours.
bool install_crash_reporter(CrashReporter reporter) {
  if (crash_reporter.exchange(reporter) != nullptr) return true;
  if (AddVectoredExceptionHandler(FALSE, before_the_search) == nullptr) {
    crash_reporter = nullptr;
    return false;
  }
  earlier_filter = SetUnhandledExceptionFilter(after_the_search);
  earlier_abort_handler = std::signal(SIGABRT, on_abort);
  return true;
}

}  // namespace stillpoint::os
