// Context::capture and the calls of cpu/context_call.hpp, for System V and for Windows.

#ifndef _WIN32
#include <cet.h>
#endif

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

#ifdef _WIN32
.macro begin_function name, visibility
  .p2align 4
  .globl _\name
  .def _\name; .scl 2; .type 32; .endef
_\name:
  .cfi_startproc
.endm

.macro end_function name
  ret
  .cfi_endproc
.endm
#else
.macro begin_function name, visibility=.hidden
  .p2align 4
  .globl \name
  \visibility \name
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
#endif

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

begin_function stillpoint_capture_context, .globl
#ifndef _WIN32  /* There a member function has its object in %ecx already. */
  movl 4(%esp), %ecx
#endif
  store_context 0
end_function stillpoint_capture_context

begin_function stillpoint_call_with_context
  call_with_context
end_function stillpoint_call_with_context

begin_function stillpoint_call_in_region
#ifdef _WIN32
  .cfi_personality 0, _stillpoint_unwind_region
#else
  .cfi_personality 0x1b, stillpoint_unwind_region  // A signed 32-bit offset from here.
#endif
  call_with_context
end_function stillpoint_call_in_region

#ifdef _WIN32
  .section .drectve
  .ascii " -export:stillpoint_capture_context"
#else
  .section .note.GNU-stack, "", @progbits
#endif
