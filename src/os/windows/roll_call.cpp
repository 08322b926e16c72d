// Each thread is suspended, and its registers are kept in pages that are mapped for the occasion.
// The turn is the suspension gate, so that nobody suspends the thread that calls the roll.
#include "os/roll_call.hpp"

#include <stillpoint/memory.hpp>

#include <chrono>
#include <new>
#include <utility>

#include "os/threads.hpp"
#include "os/windows/cpu_glue.hpp"
#include "os/windows/suspension.hpp"
#include "os/windows/thread_table.hpp"
#include "os/windows/threads.hpp"

namespace stillpoint::os {

struct RollCall::Answer {
  Answer* next = nullptr;
  NativeId id = 0;
  HANDLE handle = nullptr;  // Null unless it is suspended.
  CONTEXT context = {};
};

namespace {

using namespace std::chrono_literals;
using Registers = ThreadSighting::Registers;

constexpr auto kPatienceWithDump = 30s;

constinit DWORD holders_last_error = 0;

void suspend(HANDLE thread, RollCall::Answer& answer) {
  const HANDLE process = GetCurrentProcess();
  if (!DuplicateHandle(process, thread, process, &answer.handle, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
    return;
  }
  answer.context.ContextFlags = kRegisterFlags | CONTEXT_EXCEPTION_REQUEST;
  if (!suspend_thread(answer.handle, &answer.context)) {
    CloseHandle(std::exchange(answer.handle, nullptr));
  }
}

std::string_view state_of(const CONTEXT& context) {
  if ((context.ContextFlags & CONTEXT_EXCEPTION_REPORTING) == 0) return "unknown";
  return (context.ContextFlags & CONTEXT_SERVICE_ACTIVE) != 0 ? "sleeping" : "running";
}

}  // namespace

bool RollCall::take_turn() {
  const DWORD last_error = GetLastError();
  if (!enter_suspension_gate(kPatienceWithDump)) return false;
  holders_last_error = last_error;
  return true;
}

void RollCall::end_turn() {
  const DWORD last_error = holders_last_error;
  leave_suspension_gate();
  SetLastError(last_error);
}

// It goes in rounds, so that threads which were being created are met as well.
RollCall::RollCall() {
  for (bool met_any = true; std::exchange(met_any, false);) {
    for_each_thread_handle([&](HANDLE thread, DWORD id) {
      if (id == GetCurrentThreadId() || find(id) != nullptr) return;
      // Under Wine, one that has not begun gives no context until its creator runs again.
      if (environment_of(thread) == nullptr) return;
      void* pages = map_pages(sizeof(Answer));
      if (pages == nullptr) return;
      Answer*& bucket = buckets_[id / 4 % kBuckets];
      bucket = new (pages) Answer{bucket, id};
      suspend(thread, *bucket);
      met_any = true;
    });
  }
}

// Ids are multiples of four.
const RollCall::Answer* RollCall::find(NativeId id) const {
  const Answer* found = buckets_[id / 4 % kBuckets];
  while (found != nullptr && found->id != id) found = found->next;
  return found;
}

bool RollCall::for_each(const Context& own, FunctionRef<void(const ThreadSighting&)> visit) const {
  const NativeId self = current_thread_id();
  visit({self, thread_name(self).data(), "running", Thread::current(), Registers::kAll, own});

  bool listed = false;
  for_each_thread_handle([&](HANDLE thread, DWORD id) {
    listed = true;
    if (id == self || WaitForSingleObject(thread, 0) == WAIT_OBJECT_0) return;
    const ThreadName name = thread_name(id);
    const Answer* answer = find(id);
    if (answer == nullptr || answer->handle == nullptr) {
      return visit({id, name.data(), "unknown", nullptr, Registers::kNone, {}});
    }
    visit({id, name.data(), state_of(answer->context), attached_thread(id), Registers::kAll,
           Context::from_signal(&answer->context)});
  });
  return listed;
}

void RollCall::dismiss() {
  for (Answer*& bucket : buckets_) {
    while (Answer* first = bucket) {
      bucket = first->next;
      if (first->handle != nullptr) {
        ResumeThread(first->handle);
        CloseHandle(first->handle);
      }
      unmap_pages(first, sizeof(Answer));
    }
  }
}

}  // namespace stillpoint::os
