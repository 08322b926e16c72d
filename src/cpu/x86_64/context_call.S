// Context::capture and the calls of cpu/context_call.hpp, for the System V ABI.

#include <cet.h>

#define CONTEXT_BYTES 168  /* sizeof(Context), plus 8 to align the stack. */
#define SLOT(dwarf_number) (8 * (dwarf_number))

// Fills the Context at \to. The return address is \depth bytes above the stack pointer.
.macro store_context to, depth
  xorps %xmm0, %xmm0
  movups %xmm0, SLOT(0)(\to)
  movq %xmm0, SLOT(2)(\to)
  movq %rbx, SLOT(3)(\to)
  movups %xmm0, SLOT(4)(\to)
  movq %rbp, SLOT(6)(\to)
  leaq \depth+8(%rsp), %rax
  movq %rax, SLOT(7)(\to)
  movups %xmm0, SLOT(8)(\to)
  movups %xmm0, SLOT(10)(\to)
  movq %r12, SLOT(12)(\to)
  movq %r13, SLOT(13)(\to)
  movq %r14, SLOT(14)(\to)
  movq %r15, SLOT(15)(\to)
  movq \depth(%rsp), %rax
  movq %rax, SLOT(16)(\to)
  movups %xmm0, SLOT(17)(\to)  // vector_state
  movq %xmm0, SLOT(19)(\to)    // interrupted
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
  subq $CONTEXT_BYTES, %rsp
  .cfi_adjust_cfa_offset CONTEXT_BYTES
  store_context %rsp, CONTEXT_BYTES
  movq %rdx, %rax
  movq %rsp, %rdx
  call *%rax
  addq $CONTEXT_BYTES, %rsp
  .cfi_adjust_cfa_offset -CONTEXT_BYTES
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
