// The signal handler only decides whether a fault is ours, copies its registers to a stack and
// points the thread at the fault function. Everything else happens after it has returned.
//
// After an overflow that stack is the signal stack, where the system has such a thing. It is free
// again as soon as the thread jumps off it, so there is nothing to re-arm.
#include <stillpoint/faults.hpp>

#include <stillpoint/unwind.hpp>

#include <atomic>
#include <new>
#include <optional>

#include "base/check.hpp"
#include "cpu/unwinding.hpp"
#include "os/fault_delivery.hpp"
#include "unwind/stack_memory.hpp"

namespace stillpoint {
namespace {

using Cause = os::HardwareFault::Cause;

constinit std::atomic<FaultFunction> fault_function{nullptr};

static_assert(sizeof(Fault) <= os::kFaultRecordBytes);
static_assert(offsetof(Fault, context) == 0 && offsetof(Context, registers) == 0,
              "stillpoint_enter_from_context finds the registers at the start of the record");

void run_fault_function(const Fault& fault) {
  fault_function.load(std::memory_order_acquire)(fault);
  fail("the fault function returned from ", name_of(fault.kind), " at ", Hex{fault.context.ip()});
}

// A call through a null pointer faults at its target, so it is the caller that counts.
bool is_in_registered_code(const Context& context) {
  if (context.ip() >= kNullRegionBytes) return find_code(context.ip()).has_value();
  StackWalker walker(context, Thread::current());
  return walker.next() && walker.next() && walker.frame().code() != nullptr;
}

// Whether native code is running on behalf of a fault, or of a jump to a landing pad.
bool is_serving_registered_code(const Context& context) {
  for (StackWalker walker(context, Thread::current()); walker.next();) {
    if (walker.frame().code() != nullptr) return walker.frame().interrupted();
  }
  return false;
}

std::optional<FaultKind> classify(const os::HardwareFault& fault) {
  if (fault.cause == Cause::kStackOverflow) return FaultKind::kStackOverflow;
  if (fault.cause == Cause::kDivision) return FaultKind::kDivision;
  if (fault.cause == Cause::kIllegalInstruction) return FaultKind::kIllegalInstruction;
  if (fault.address < kNullRegionBytes) return FaultKind::kNullAccess;

  // A large frame may have taken the stack pointer past the guard before anything touched it.
  const Address sp = fault.context.sp();
  const bool is_near = fault.address + kMaxStackProbeBytes >= sp && fault.address < sp;
  const Thread* self = Thread::current();
  const Address stack_begin = self != nullptr ? self->stack().begin : 0;
  const bool is_past_own_stack = fault.address >= sp && fault.address < stack_begin &&
                                 stack_begin - fault.address <= kSmallestPage;
  if (is_near || is_past_own_stack || (fault.address >= sp && !is_readable(sp))) {
    return FaultKind::kStackOverflow;
  }
  return std::nullopt;
}

bool has_room_below(Address top) {
  const AddressRange room{top - os::kFaultRoomBytes, top};
  const Thread* self = Thread::current();
  if (self != nullptr && self->stack().contains(top)) return self->stack().contains(room);
  return !room.empty() && os::is_readable(room);
}

// Where the fault function's stack begins, or zero if there is no room for it.
Address choose_stack(const os::HardwareFault& fault, FaultKind kind) {
  if (fault.settled_stack != 0) return fault.settled_stack;
  const Address below_handler = address_of(SP_FRAME_ADDRESS()) - os::kHandlerScratchBytes;
  const Address sp = fault.context.sp();
  const AddressRange spare = fault.signal_stack;
  if (!spare.contains(address_of(SP_FRAME_ADDRESS()))) {
    return has_room_below(below_handler) ? below_handler : 0;  // There is only the one stack.
  }
  const bool was_on_spare = spare.begin - os::kSignalStackGuardBytes <= sp && sp < spare.end;
  if (kind == FaultKind::kStackOverflow) {
    if (was_on_spare) return 0;
  } else if (!was_on_spare && has_room_below(fault.context.stack_top())) {
    return fault.context.stack_top();
  }
  return below_handler >= spare.begin + os::kFaultRoomBytes ? below_handler : 0;
}

bool redirect(os::HardwareFault& fault) {
  if (!is_in_registered_code(fault.context)) {
    return fault.cause == Cause::kStackOverflow && is_serving_registered_code(fault.context);
  }
  if (fault.cause == Cause::kUngrownStack) return true;
  const std::optional kind = classify(fault);
  const Address top = kind ? choose_stack(fault, *kind) : 0;
  if (!kind || top == 0) return false;

  const Address record = align_down(top - sizeof(Fault), cpu::kStackAlignment);
  auto* saved = new (pointer_to(record)) Fault{fault.context, fault.address, *kind};
  saved->context.vector_state = {};
  fault.context.set_sp(record - cpu::kLinkageBytes);
  fault.context.set(cpu::kFirstArgument, record);
  fault.context.set(cpu::kSecondArgument, reinterpret_cast<Address>(&run_fault_function));
  fault.context.set_ip(reinterpret_cast<Address>(&cpu::stillpoint_enter_from_context));
  return true;
}

}  // namespace

bool catch_faults(FaultFunction function) {
  if (function == nullptr) return false;
  fault_function.store(function, std::memory_order_release);
  stop_on_alternate_stacks();  // A stop may come when the stack is all but full.
  return prepare_thread_for_faults() && os::install_fault_filter(redirect);
}

bool prepare_thread_for_faults() { return os::ensure_signal_stack(); }

bool offer_fault(int signal, void* signal_info, void* system_context) {
  return os::offer_to_fault_filter(signal, signal_info, system_context);
}

const char* name_of(FaultKind kind) {
  switch (kind) {
    case FaultKind::kNullAccess:
      return "null access";
    case FaultKind::kDivision:
      return "division";
    case FaultKind::kIllegalInstruction:
      return "illegal instruction";
    case FaultKind::kStackOverflow:
      return "stack overflow";
  }
  return "unknown fault";
}

}  // namespace stillpoint
