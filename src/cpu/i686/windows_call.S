// Context::capture and the calls of cpu/context_call.hpp, for Windows.

#define CONTEXT_BYTES 48
#define SLOT(dwarf_number) (4 * (dwarf_number))

// Three arguments and a word of padding, the Context, and what keeps the stack's alignment.
#define OUTGOING_BYTES 16
#define FRAME_BYTES (OUTGOING_BYTES + CONTEXT_BYTES + 12)

// Fills the Context at %ecx. The return address is \depth bytes above the stack pointer.
.macro store_context depth
  xorl %eax, %eax
  .irp zeroed, 0, 1, 2, 9, 10, 11  // The last three are vector_state and interrupted.
  movl %eax, SLOT(\zeroed)(%ecx)
  .endr
  movl %ebx, SLOT(3)(%ecx)
  leal \depth+4(%esp), %eax
  movl %eax, SLOT(4)(%ecx)
  movl %ebp, SLOT(5)(%ecx)
  movl %esi, SLOT(6)(%ecx)
  movl %edi, SLOT(7)(%ecx)
  movl \depth(%esp), %eax
  movl %eax, SLOT(8)(%ecx)
.endm

.macro begin_function name
  .p2align 4
  .globl \name
  .def \name; .scl 2; .type 32; .endef
\name:
  .cfi_startproc
.endm

.macro end_function
  ret
  .cfi_endproc
.endm

.macro call_with_context
  subl $FRAME_BYTES, %esp
  .cfi_adjust_cfa_offset FRAME_BYTES
  leal OUTGOING_BYTES(%esp), %ecx
  store_context FRAME_BYTES
  movl FRAME_BYTES+4(%esp), %eax
  movl FRAME_BYTES+8(%esp), %edx
  movl %eax, (%esp)
  movl %edx, 4(%esp)
  movl %ecx, 8(%esp)
  call *FRAME_BYTES+12(%esp)
  addl $FRAME_BYTES, %esp
  .cfi_adjust_cfa_offset -FRAME_BYTES
.endm

  .text

begin_function _stillpoint_capture_context  // A member function has its object in %ecx.
  store_context 0
end_function

begin_function _stillpoint_call_with_context
  call_with_context
end_function

begin_function _stillpoint_call_in_region
  .cfi_personality 0, _stillpoint_unwind_region
  call_with_context
end_function

  .section .drectve
  .ascii " -export:stillpoint_capture_context"
