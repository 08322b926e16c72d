// How Windows delivers an exception on x86-64.
#pragma once

#include <stillpoint/context.hpp>

#include <cstddef>

#include "cpu/unwinding.hpp"
#include "os/windows/win32.hpp"

namespace stillpoint::cpu {

inline constexpr bool kSystemUnwindsToFindHandlers = true;

// Bytes of a CONTEXT that no register is loaded from.
inline constexpr std::size_t kSpareContextBytes = sizeof(CONTEXT::VectorRegister);
inline constexpr std::size_t kSpareContextEnd =
    offsetof(CONTEXT, VectorRegister) + kSpareContextBytes;

// What stillpoint_enter_from_context expects below its Context: room for its callee's arguments,
// and above that the words by which the system's tables describe an interrupt.
inline constexpr std::size_t kMachineFrameBytes = 4 * sizeof(Address);
inline constexpr std::size_t kEntryFrameBytes = cpu::kLinkageBytes + kMachineFrameBytes;

inline void complete_entry_frame(Context& entry, const Context& interrupted) {
  entry.set_sp(entry.sp() - kMachineFrameBytes);
  auto* machine_frame = pointer_to<Address>(entry.sp() + cpu::kLinkageBytes);
  machine_frame[0] = interrupted.ip();
  machine_frame[3] = interrupted.sp();
}

// In windows_unwind.S: DWARF instructions for stillpoint_resume, which those tables cannot
// describe.
struct ResumeRules {
  AddressRange code;
  AddressRange instructions;
};
extern "C" const ResumeRules stillpoint_resume_rules;

}  // namespace stillpoint::cpu
