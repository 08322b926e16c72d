// Context::capture and the calls of cpu/context_call.hpp, for the Windows ABI.

#define SLOT(number) (8 * (number))
#define CONTEXT_BYTES SLOT(40)
#define HOME_BYTES 32  /* Where a callee may keep its arguments. */
#define FRAME_BYTES (HOME_BYTES + CONTEXT_BYTES + 8)

// Fills the Context at \to. The return address is \depth bytes above the stack pointer.
.macro store_context to, depth
  xorps %xmm0, %xmm0
  movups %xmm0, SLOT(0)(\to)
  movq %xmm0, SLOT(2)(\to)
  movq %rbx, SLOT(3)(\to)
  movq %rsi, SLOT(4)(\to)
  movq %rdi, SLOT(5)(\to)
  movq %rbp, SLOT(6)(\to)
  leaq \depth+8(%rsp), %rax
  movq %rax, SLOT(7)(\to)
  movups %xmm0, SLOT(8)(\to)
  movups %xmm0, SLOT(10)(\to)
  .irp number, 12, 13, 14, 15
  movq %r\number, SLOT(\number)(\to)
  .endr
  movq \depth(%rsp), %rax
  movq %rax, SLOT(16)(\to)
  .irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movups %xmm\number, SLOT(17 + 2 * (\number - 6))(\to)
  .endr
  movups %xmm0, SLOT(37)(\to)  // vector_state
  movq %xmm0, SLOT(39)(\to)    // interrupted
.endm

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
