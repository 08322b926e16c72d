#include <stillpoint/dump.hpp>

#include <stillpoint/faults.hpp>
#include <stillpoint/memory.hpp>
#include <stillpoint/unwind.hpp>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/check.hpp"
#include "cpu/unwinding.hpp"
#include "dump/dump_writer.hpp"
#include "os/dump_file.hpp"

namespace stillpoint {
namespace {

// Made beforehand, because a crash may find no memory to be had and little stack.
struct CrashPlan {
  alignas(cpu::kStackAlignment) char stack[128 << 10];
  char path[os::kMaxPathBytes];
};

using Outlook = os::Crash::Outlook;

constinit std::atomic<CrashPlan*> crash_plan{nullptr};

DumpStatus dump(JsonOutput& out, const os::Crash* crash) {
  Context own;
  own.capture();
  os::RollCall threads;
  const DumpStatus status =
      write_dump(out, threads, crash != nullptr ? crash->context : own, crash);
  // After a crash, a thread that went on might end the process in some other way.
  if (crash == nullptr || crash->outlook != Outlook::kLastAct) threads.dismiss();
  return status;
}

DumpStatus dump_to_descriptor(int descriptor, const os::Crash* crash) {
  if (descriptor < 0) return DumpStatus::kFailed;
  char buffer[JsonOutput::kFileBufferBytes];
  JsonOutput out(buffer, descriptor);
  return dump(out, crash);
}

void expand_path(std::string_view pattern, TextWriter& path) {
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern.starts_with("%p")) {
      path << os::current_process_id();
    } else {
      path << pattern[0];
    }
    if (pattern.starts_with("%p") || pattern.starts_with("%%")) pattern.remove_prefix(1);
  }
}

DumpStatus dump_to_file(const char* pattern, const os::Crash* crash) {
  char buffer[os::kMaxPathBytes];
  TextWriter path(buffer);
  expand_path(pattern, path);
  const int file = path.truncated() ? -ENAMETOOLONG : os::create_dump_file(buffer);
  const DumpStatus status = dump_to_descriptor(file, crash);
  if (file >= 0) os::close_file(file);
  if (crash != nullptr && file < 0) {
    report("cannot create the crash dump ", path.text(), " (error ", -file, ')');
  } else if (crash != nullptr && status == DumpStatus::kFailed) {
    report("cannot write the crash dump ", path.text());
  }
  return status;
}

DumpStatus in_turn(auto body) {
  const int saved_errno = errno;
  DumpStatus status = DumpStatus::kBusy;
  if (os::RollCall::take_turn()) {
    status = body();
    os::RollCall::end_turn();
  }
  errno = saved_errno;
  return status;
}

bool is_plain_native_stack(const Context& context) {
  StackWalker walker(context, Thread::current());
  while (walker.next() && walker.frame().code() == nullptr) {
  }
  return walker.end() == WalkEnd::kOutermost;
}

// A last act never ends its turn, so another thread that crashes waits for the process to die.
bool report_crash(const os::Crash& crash) {
  if (!os::RollCall::take_turn()) return false;
  struct Report {
    const os::Crash& crash;
    bool is_due;
  } report{crash, false};
  const auto write = [](void* argument) {
    auto& [its_crash, is_due] = *static_cast<Report*>(argument);
    is_due = its_crash.outlook != Outlook::kUndecided || !is_plain_native_stack(its_crash.context);
    if (is_due) dump_to_file(crash_plan.load()->path, &its_crash);
  };
  cpu::stillpoint_call_on_stack(&report, write, address_of(std::end(crash_plan.load()->stack)));
  if (crash.outlook != Outlook::kLastAct) os::RollCall::end_turn();
  return report.is_due;
}

// The program may change its directory before it crashes.
bool make_absolute(std::string_view path, std::span<char> buffer) {
  TextWriter absolute(buffer);
  if (!os::is_absolute(path)) {
    char directory_buffer[os::kMaxPathBytes];
    const std::string_view directory = os::working_directory(directory_buffer);
    for (const char letter : directory) absolute << letter << (letter == '%' ? "%" : "");
    if (!directory.empty()) absolute << '/';
  }
  return !(absolute << path).truncated();
}

}  // namespace

DumpStatus dump_threads(std::span<char> buffer) {
  if (!buffer.empty()) buffer[0] = '\0';
  JsonOutput out(buffer);
  return in_turn([&] { return dump(out, nullptr); });
}

DumpStatus dump_threads_to_descriptor(int descriptor) {
  return in_turn([&] { return dump_to_descriptor(os::file_of(descriptor), nullptr); });
}

DumpStatus dump_threads_to_file(const char* path) {
  return path == nullptr ? DumpStatus::kFailed
                         : in_turn([&] { return dump_to_file(path, nullptr); });
}

bool dump_on_crash(const char* path) {
  char absolute[os::kMaxPathBytes];
  if (path == nullptr || *path == '\0' || !make_absolute(path, absolute)) return false;
  const DumpStatus planned = in_turn([&] {
    if (crash_plan == nullptr) crash_plan = static_cast<CrashPlan*>(map_pages(sizeof(CrashPlan)));
    if (crash_plan == nullptr) return DumpStatus::kFailed;
    std::memcpy(crash_plan.load()->path, absolute, std::strlen(absolute) + 1);
    return DumpStatus::kComplete;
  });
  return planned == DumpStatus::kComplete && prepare_thread_for_faults() &&
         os::install_crash_reporter(report_crash);
}

}  // namespace stillpoint
