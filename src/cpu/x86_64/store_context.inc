// Saving the registers that calls preserve, for System V and for Windows.

#define SLOT(number) (8 * (number))
#ifdef _WIN32
#define REGISTER_COUNT 37
#else
#define REGISTER_COUNT 17
#endif
#define CONTEXT_BYTES SLOT(REGISTER_COUNT + 3)

// Fills the Context at \to. The return address is \depth bytes above the stack pointer.
.macro store_context to, depth
  xorps %xmm0, %xmm0
  movups %xmm0, SLOT(0)(\to)
  movq %xmm0, SLOT(2)(\to)
  movq %rbx, SLOT(3)(\to)
#ifdef _WIN32
  movq %rsi, SLOT(4)(\to)
  movq %rdi, SLOT(5)(\to)
  .irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movups %xmm\number, SLOT(17 + 2 * (\number - 6))(\to)
  .endr
#else
  movups %xmm0, SLOT(4)(\to)
#endif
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
  movups %xmm0, SLOT(REGISTER_COUNT)(\to)    // vector_state
  movq %xmm0, SLOT(REGISTER_COUNT + 2)(\to)  // interrupted
.endm
