// How Windows lays out a thread's registers on x86, and how it unwinds a frame.

#include <stillpoint/context.hpp>

#include <atomic>
#include <cstddef>
#include <new>

#include "os/threads.hpp"
#include "os/windows/cpu_glue.hpp"

namespace stillpoint {
namespace {

// context_call.S relies on these.
static_assert(offsetof(Context, vector_state) == 9 * 4 && sizeof(Context) == 48);

// By DWARF number.
constexpr DWORD CONTEXT::* kSlots[cpu::kRegisterCount] = {
    &CONTEXT::Eax, &CONTEXT::Ecx, &CONTEXT::Edx, &CONTEXT::Ebx, &CONTEXT::Esp,
    &CONTEXT::Ebp, &CONTEXT::Esi, &CONTEXT::Edi, &CONTEXT::Eip};

// A link in the thread's chain of structured exception handlers, which longjmp unwinds too.
struct Registration {
  void* previous;
  EXCEPTION_DISPOSITION (*handler)(EXCEPTION_RECORD*, Registration*, CONTEXT*, void*);
  void (*on_left)(void*);
  void* argument;
};

EXCEPTION_DISPOSITION on_exception(EXCEPTION_RECORD* exception, Registration* link, CONTEXT*,
                                   void*) {
  if ((exception->ExceptionFlags & EXCEPTION_UNWIND) != 0) link->on_left(link->argument);
  return ExceptionContinueSearch;
}

void*& newest_registration() { return *reinterpret_cast<void**>(NtCurrentTeb()); }

}  // namespace

Context Context::from_signal(const void* system_context) {
  const CONTEXT& machine = *static_cast<const CONTEXT*>(system_context);
  Context context;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    context.set(number, machine.*kSlots[number]);
  }
  context.vector_state =
      AddressRange::of(machine.ExtendedRegisters, sizeof machine.ExtendedRegisters);
  context.interrupted = true;
  return context;
}

void Context::apply_to_signal(void* system_context) const {
  CONTEXT& machine = *static_cast<CONTEXT*>(system_context);
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    machine.*kSlots[number] = get(number);
  }
}

namespace os {

// NOLINTNEXTLINE(misc-redundant-expression): each flag includes that of the architecture.
const DWORD kRegisterFlags = CONTEXT_CONTROL | CONTEXT_INTEGER | CONTEXT_EXTENDED_REGISTERS;
const DWORD kExtendedStateFlag = CONTEXT_i386 | 0x40;

// WoW64 keeps the 32-bit registers in memory of its own, which it does not always update first.
// A 32-bit system has no such fault, but there doubt costs only a longer scan.
bool may_have_stale_contexts() { return true; }

void arm(FrameGuard& guard, void (*on_left)(void*), void* argument) {
  static_assert(sizeof guard >= sizeof(Registration));
  auto* link = new (&guard) Registration{newest_registration(), on_exception, on_left, argument};
  std::atomic_signal_fence(std::memory_order_release);
  newest_registration() = link;
}

void disarm(FrameGuard& guard) {
  newest_registration() = std::launder(reinterpret_cast<Registration*>(&guard))->previous;
}

}  // namespace os
}  // namespace stillpoint
