// Context::capture and the calls of cpu/context_call.hpp, for the System V ABI.

#include <cet.h>

#include "store_context.inc"

#define FRAME_BYTES (CONTEXT_BYTES + 8)  /* Which aligns the stack. */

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
  subq $FRAME_BYTES, %rsp
  .cfi_adjust_cfa_offset FRAME_BYTES
  store_context %rsp, FRAME_BYTES
  movq %rdx, %rax
  movq %rsp, %rdx
  call *%rax
  addq $FRAME_BYTES, %rsp
  .cfi_adjust_cfa_offset -FRAME_BYTES
.endm

  .text

begin_function stillpoint_capture_context
  store_context %rdi, 0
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
