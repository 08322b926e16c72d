// Context::capture and the calls of cpu/context_call.hpp, for the System V ABI.

#include <cet.h>

#define CONTEXT_BYTES 48
#define SLOT(dwarf_number) (4 * (dwarf_number))

// Three arguments and a word of padding, the Context, and what aligns the stack.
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
  .type \name, @function
\name:
  .cfi_startproc
  _CET_ENDBR
.endm

.macro end_function name
  ret
  .cfi_endproc
  .size \name, . - \name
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

begin_function stillpoint_capture_context
  movl 4(%esp), %ecx
  store_context 0
end_function stillpoint_capture_context

  .hidden stillpoint_call_with_context
begin_function stillpoint_call_with_context
  call_with_context
end_function stillpoint_call_with_context

  .hidden stillpoint_call_in_region
begin_function stillpoint_call_in_region
  .cfi_personality 0x1b, stillpoint_unwind_region  // A signed 32-bit offset from here.
  call_with_context
end_function stillpoint_call_in_region

  .section .note.GNU-stack, "", @progbits
