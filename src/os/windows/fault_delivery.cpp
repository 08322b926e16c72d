// A vectored handler offers each exception to the filter before any frame's handler sees it.
//
// The thread can be suspended and scanned at any moment, and nothing below its stack pointer is
// kept. So the fault's record goes into bytes that the system's own CONTEXT has to spare, which lie
// above every frame until the thread goes on from it.
#include "os/fault_delivery.hpp"

#include <stillpoint/thread.hpp>

#include <atomic>

#include "os/stop_shield.hpp"
#include "os/windows/stack_guard.hpp"
#include "os/windows/win32.hpp"
#include "windows_facts.hpp"

namespace stillpoint::os {
namespace {

using Cause = HardwareFault::Cause;

static_assert(align_up(kFaultRecordBytes, 16) + cpu::kEntryFrameBytes <= cpu::kSpareContextBytes);

constinit std::atomic<FaultFilter> fault_filter{nullptr};
constinit std::atomic<void*> installed_handler{nullptr};

std::optional<Cause> cause_of(const EXCEPTION_RECORD& record) {
  switch (record.ExceptionCode) {
    case EXCEPTION_ACCESS_VIOLATION:
      return is_in_ungrown_stack(record.ExceptionInformation[1]) ? Cause::kUngrownStack
                                                                 : Cause::kAccess;
    case EXCEPTION_STACK_OVERFLOW:
      return Cause::kStackOverflow;
    case EXCEPTION_INT_DIVIDE_BY_ZERO:
    case EXCEPTION_INT_OVERFLOW:
      return Cause::kDivision;
    case EXCEPTION_ILLEGAL_INSTRUCTION:
      return Cause::kIllegalInstruction;
    default:
      return std::nullopt;
  }
}

bool offer(FaultFilter filter, const EXCEPTION_RECORD& record, CONTEXT& machine) {
  const std::optional cause = cause_of(record);
  const Address spare_end = address_of(&machine) + cpu::kSpareContextEnd;
  if (!cause || (record.ExceptionFlags & EXCEPTION_NONCONTINUABLE) != 0 ||
      !has_room_for_fault(spare_end)) {
    return false;
  }

  // From the copy until it is written back, a collector's changes to the registers would be lost.
  const StopShield shield = StopShield::raise();
  const Context before = Context::from_signal(&machine);
  const Address address =
      record.NumberParameters >= 2 ? record.ExceptionInformation[1] : before.ip();
  HardwareFault fault{*cause, address, before, {}, spare_end};
  const bool is_ours = spare_end < before.sp() && filter(fault);
  if (is_ours && fault.context.ip() != before.ip()) {
    cpu::complete_entry_frame(fault.context, before);
    fault.context.apply_to_signal(&machine);
  }
  shield.lower();
  if (is_ours && cause == Cause::kUngrownStack) grow_stack_to(address);
  return is_ours;
}

LONG CALLBACK handle(EXCEPTION_POINTERS* exception) {
  return offer_to_fault_filter(0, exception->ExceptionRecord, exception->ContextRecord)
             ? EXCEPTION_CONTINUE_EXECUTION
             : EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

bool install_fault_filter(FaultFilter filter) {
  fault_filter.store(filter, std::memory_order_release);
  void* in_front = AddVectoredExceptionHandler(TRUE, handle);
  if (in_front == nullptr) return false;
  if (void* earlier = installed_handler.exchange(in_front)) RemoveVectoredExceptionHandler(earlier);
  return true;
}

bool offer_to_fault_filter(int /*signal*/, void* signal_info, void* system_context) {
  const FaultFilter filter = fault_filter.load(std::memory_order_acquire);
  const LastErrorKept kept;
  return filter != nullptr && offer(filter, *static_cast<const EXCEPTION_RECORD*>(signal_info),
                                    *static_cast<CONTEXT*>(system_context));
}

}  // namespace stillpoint::os
