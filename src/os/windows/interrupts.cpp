// Interrupting a thread on Windows: it is always frozen from outside, and runs no handler.

#include "os/interrupts.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/stop.hpp>

#include <algorithm>
#include <cstring>

#include "os/outside_control.hpp"
#include "os/thread_memory.hpp"
#include "os/windows/cpu_glue.hpp"
#include "os/windows/suspension.hpp"
#include "os/windows/thread_table.hpp"

namespace stillpoint {
namespace os {
namespace {

// The upper halves of the AVX registers, and the three parts of AVX-512.
constexpr DWORD64 kVectorFeatures = 1 << 2 | 7 << 5;

// Room for a CONTEXT with all the extended state of this CPU, which follows it. It stays with the
// thread's record.
struct Freezer {
  DWORD flags;
  DWORD bytes;
  CONTEXT* context;

  static Freezer* create() {
    const bool extended = (GetEnabledXStateFeatures() & kVectorFeatures) != 0;
    Freezer header{kRegisterFlags | (extended ? kExtendedStateFlag : 0), 0, nullptr};
    InitializeContext(nullptr, header.flags, nullptr, &header.bytes);
    auto* freezer = static_cast<Freezer*>(map_pages(sizeof header + header.bytes));
    if (freezer != nullptr) *freezer = header;
    return freezer;
  }

  AddressRange buffer() const { return AddressRange::of(this + 1, bytes); }

  // The system skips registers that are not in use, and their old values would pass for roots.
  bool reset() {
    std::memset(pointer_to(buffer().begin), 0, bytes);
    DWORD room = bytes;
    if (InitializeContext(this + 1, flags, &context, &room) == 0) return false;
    if (flags != kRegisterFlags) {
      SetXStateFeaturesMask(context, GetEnabledXStateFeatures() & kVectorFeatures);
    }
    context->ContextFlags |= CONTEXT_EXCEPTION_REQUEST;
    return true;
  }
};

bool was_taken_in_kernel(const CONTEXT& context) {
  return (context.ContextFlags & CONTEXT_EXCEPTION_REPORTING) != 0 &&
         (context.ContextFlags & (CONTEXT_EXCEPTION_ACTIVE | CONTEXT_SERVICE_ACTIVE)) != 0;
}

// On its way into or out of a system call, Wine runs code of the host's that no walk can cross.
bool was_taken_outside_windows(const CONTEXT& context) {
  const Address ip = Context::from_signal(&context).ip();
  return under_wine() && !is_readable({ip, ip + 1});
}

bool freeze(NativeHandle handle, CONTEXT* context) {
  if (!enter_suspension_gate()) return false;
  const bool suspended = suspend_thread(as_handle(handle), context);
  leave_suspension_gate();
  if (suspended && was_taken_outside_windows(*context)) {
    ResumeThread(as_handle(handle));
    return false;
  }
  // Far enough into its exit, a thread gives its context and goes on.
  return suspended && !(is_ending(handle) && has_ended(handle));
}

}  // namespace

void install_interrupt_handler(InterruptHandler, InterruptState* (*)()) {}
void interrupt_on_alternate_stacks() {}
void allow_interrupts() {}

Interruption interrupt(NativeId, InterruptState& state, Urgency, Context& frozen) {
  const LastErrorKept kept;
  if (state.freezer == nullptr) state.freezer = Freezer::create();
  auto* freezer = static_cast<Freezer*>(state.freezer);
  if (freezer == nullptr || !freezer->reset() || !freeze(state.handle, freezer->context)) {
    return Interruption::kFailed;
  }
  frozen = Context::from_signal(freezer->context);
  frozen.vector_state.end = freezer->buffer().end;
  notes_of(state.handle)->context_is_stale =
      was_taken_in_kernel(*freezer->context) && may_have_stale_contexts();
  return Interruption::kFrozen;
}

void thaw(NativeId, InterruptState& state, const Context& context) {
  const LastErrorKept kept;
  CONTEXT* system_context = static_cast<Freezer*>(state.freezer)->context;
  if (!std::ranges::equal(context.registers, Context::from_signal(system_context).registers)) {
    context.apply_to_signal(system_context);
    system_context->ContextFlags = kRegisterFlags;
    SetThreadContext(as_handle(state.handle), system_context);
  }
  notes_of(state.handle)->context_is_stale = false;
  ResumeThread(as_handle(state.handle));
}

const char* explain_silence(NativeId) { return "SuspendThread or GetThreadContext keeps failing"; }

// One that a debugger or another thread has suspended can be frozen all the same.
bool is_detained(NativeId) { return false; }
bool may_freeze(const InterruptState&, Urgency) { return true; }

void wait_serving_libc(FunctionRef<void()> wait) { wait(); }

// There are no handlers to hold off.
InterruptsHeld::InterruptsHeld() : saved_{} {}
InterruptsHeld::~InterruptsHeld() { static_cast<void>(saved_); }

}  // namespace os

int stop_signal() { return -1; }
bool set_stop_signal(int) { return false; }

}  // namespace stillpoint
