/* musl leaves these to another library. This is as much of them as the tests use: no arguments and
   no signal mask. The offsets are those of ucontext_t on x86-64. */

#define LINK 8
#define STACK_BEGIN 16
#define STACK_BYTES 32
#define SLOT(index) (40 + 8 * (index))
#define RBX SLOT(11)
#define RSP SLOT(15)
#define RIP SLOT(16)
#define FUNCTION(name) .globl name; .type name, @function; name:

.macro each_preserved do
        \do %r12, SLOT(4)
        \do %r13, SLOT(5)
        \do %r14, SLOT(6)
        \do %r15, SLOT(7)
        \do %rbp, SLOT(10)
        \do %rbx, RBX
.endm
.macro save name, offset
        mov \name, \offset(%rdi)
.endm
.macro restore name, offset
        mov \offset(%rsi), \name
.endm

        .text
FUNCTION(getcontext)
        mov %rdi, %rsi
FUNCTION(swapcontext)
        each_preserved save
        mov (%rsp), %rax
        mov %rax, RIP(%rdi)
        lea 8(%rsp), %rax
        mov %rax, RSP(%rdi)
enter:
        each_preserved restore
        mov RSP(%rsi), %rsp
        xor %eax, %eax
        jmp *RIP(%rsi)

FUNCTION(makecontext)
        mov STACK_BEGIN(%rdi), %rax
        add STACK_BYTES(%rdi), %rax
        and $-16, %rax
        sub $8, %rax
        mov %rax, RSP(%rdi)
        mov %rsi, RIP(%rdi)
        lea finished(%rip), %rcx
        mov %rcx, (%rax)
        mov LINK(%rdi), %rcx
        mov %rcx, RBX(%rdi)
        ret
finished:
        mov %rbx, %rsi
        jmp enter

        .section .note.GNU-stack, "", @progbits
