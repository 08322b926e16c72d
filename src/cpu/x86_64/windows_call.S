// Context::capture and the calls of cpu/context_call.hpp, for the Windows ABI.

#include "store_context.inc"

#define HOME_BYTES 32  /* Where a callee may keep its arguments. */
#define FRAME_BYTES (HOME_BYTES + CONTEXT_BYTES + 8)

.macro begin_function name
  .p2align 4
  .globl \name
  .def \name; .scl 2; .type 32; .endef
  .seh_proc \name
\name:
.endm

// The system runs no handler for a frame whose return address is the start of its epilogue.
.macro call_with_context
  subq $FRAME_BYTES, %rsp
  .seh_stackalloc FRAME_BYTES
  .seh_endprologue
  movq %r8, %r9
  leaq HOME_BYTES(%rsp), %r8
  store_context %r8, FRAME_BYTES
  call *%r9
  nop
  addq $FRAME_BYTES, %rsp
  ret
.endm

  .text

begin_function stillpoint_capture_context
  .seh_endprologue
  store_context %rcx, 0
  ret
  .seh_endproc

begin_function stillpoint_call_with_context
  call_with_context
  .seh_endproc

begin_function stillpoint_call_in_region
  .seh_handler stillpoint_region_handler, @unwind
  call_with_context
  .seh_endproc

  .section .drectve
  .ascii " -export:stillpoint_capture_context"
