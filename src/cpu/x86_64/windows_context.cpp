// How Windows lays out a thread's registers on x86-64, and how it unwinds a region.

#include <stillpoint/context.hpp>

#include <cstddef>
#include <cstring>

#include "cpu/context_call.hpp"
#include "os/threads.hpp"
#include "os/windows/cpu_glue.hpp"

namespace stillpoint {
namespace {

// windows_call.S relies on these.
static_assert(offsetof(Context, vector_state) == 37 * 8 && sizeof(Context) == 40 * 8);

// By DWARF number.
constexpr DWORD64 CONTEXT::* kSlots[] = {
    &CONTEXT::Rax, &CONTEXT::Rdx, &CONTEXT::Rcx, &CONTEXT::Rbx, &CONTEXT::Rsi, &CONTEXT::Rdi,
    &CONTEXT::Rbp, &CONTEXT::Rsp, &CONTEXT::R8,  &CONTEXT::R9,  &CONTEXT::R10, &CONTEXT::R11,
    &CONTEXT::R12, &CONTEXT::R13, &CONTEXT::R14, &CONTEXT::R15, &CONTEXT::Rip};

constexpr std::size_t kPreservedVectorBytes = (cpu::kRegisterCount - cpu::kXmm6) * sizeof(Address);

}  // namespace

Context Context::from_signal(const void* system_context) {
  const CONTEXT& machine = *static_cast<const CONTEXT*>(system_context);
  Context context;
  for (unsigned number = 0; number <= cpu::kRip; ++number) {
    context.set(number, machine.*kSlots[number]);
  }
  std::memcpy(context.registers + cpu::kXmm6, machine.FltSave.XmmRegisters + 6,
              kPreservedVectorBytes);
  context.vector_state = AddressRange::of(&machine.FltSave, sizeof machine.FltSave);
  context.interrupted = true;
  return context;
}

void Context::apply_to_signal(void* system_context) const {
  CONTEXT& machine = *static_cast<CONTEXT*>(system_context);
  for (unsigned number = 0; number <= cpu::kRip; ++number) machine.*kSlots[number] = get(number);
  std::memcpy(machine.FltSave.XmmRegisters + 6, registers + cpu::kXmm6, kPreservedVectorBytes);
}

// Every kind of exception unwinds through here, and so does longjmp.
extern "C" EXCEPTION_DISPOSITION stillpoint_region_handler(EXCEPTION_RECORD*, void*, CONTEXT*,
                                                           void*) {
  cpu::stillpoint_leave_region();
  return ExceptionContinueSearch;
}

namespace os {

const DWORD kRegisterFlags = CONTEXT_FULL;
const DWORD kExtendedStateFlag = CONTEXT_AMD64 | 0x40;

bool may_have_stale_contexts() { return false; }

// The handler above leaves a guard nothing to do.
void arm(FrameGuard&, void (*)(void*), void*) {}
void disarm(FrameGuard&) {}

}  // namespace os
}  // namespace stillpoint
