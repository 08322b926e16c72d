// The registers of a thread at one instant.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/cpu.hpp>

namespace stillpoint {

// A plain value. Everything here may be used in a signal handler.
struct Context {
  // By DWARF number. A context taken at a call holds the registers that calls preserve, and
  // zero in the others.
  Address registers[cpu::kRegisterCount] = {};
  // The floating-point and vector registers, in the CPU's own save format. They stay where the
  // system put them, so they last as long as the signal or the stop. Empty at a call.
  AddressRange vector_state;
  // True if ip() is the next instruction to run, false if it is a return address.
  bool interrupted = false;

  // From the third argument of a signal handler, and back into it.
  STILLPOINT_API static Context from_signal(const void* system_context);
  STILLPOINT_API void apply_to_signal(void* system_context) const;

  // The caller's registers as they will be when this call returns. They describe its frame only
  // for as long as that frame lives.
  STILLPOINT_API void capture() SP_ASSEMBLY_NAME(stillpoint_capture_context);

  Address get(unsigned dwarf_number) const { return registers[dwarf_number]; }
  void set(unsigned dwarf_number, Address value) { registers[dwarf_number] = value; }

  Address ip() const { return get(cpu::kInstructionPointer); }
  Address sp() const { return get(cpu::kStackPointer); }
  Address fp() const { return get(cpu::kFramePointer); }
  void set_ip(Address value) { set(cpu::kInstructionPointer, value); }
  void set_sp(Address value) { set(cpu::kStackPointer, value); }
  void set_fp(Address value) { set(cpu::kFramePointer, value); }

  // The lowest address of the stack that may hold a live value.
  Address stack_top() const { return interrupted ? sp() - cpu::kRedZoneBytes : sp(); }
};

}  // namespace stillpoint
