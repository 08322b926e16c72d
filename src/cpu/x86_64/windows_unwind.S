/* Transfers of control that C++ cannot express; cpu/unwinding.hpp declares them. Each is described
   exactly at every instruction, because a thread may be stopped and walked at any of them. */

#define FUNCTION(name) .globl name; .def name; .scl 2; .type 32; .endef; .p2align 4; name:

#define STACK_LIMIT %gs:0x10

/* DWARF's columns, and its instructions and operations. */
#define RDX 1
#define RCX 2
#define RBP 6
#define RSP 7
#define R8 8
#define R9 9
#define RIP 16
#define XMM(n) (17 + (n))
#define ADVANCE 0x02
#define SAME_VALUE 0x08
#define IN_REGISTER 0x09
#define DEFINE_CFA 0x0c
#define SAVED_AT 0x10
#define WORDS_BELOW_CFA(column) (0x80 | (column))
#define FROM(column) (0x70 + (column))
#define LOAD 0x06

/* Adds to the rules of stillpoint_resume, from this instruction on. */
.macro rules bytes:vararg
        .set distance, . - described
        .set described, .
        .section .rdata, "dr"
        .byte ADVANCE, distance, \bytes
        .text
.endm

.macro through_pointer column, index
        rules SAVED_AT, \column, 4, FROM(RDX), ((8 * (\index)) & 0x7f) | 0x80, (8 * (\index)) >> 7, LOAD
.endm

.macro reload move, register, column, index
        mov 8 * (\index)(%rdx), %rax
        \move (%rax), \register
        rules SAME_VALUE, \column
.endm

/* In the order of kPreserved. */
.macro for_each_preserved action
        \action mov, %rbp, RBP, 0
        \action mov, %rbx, 3, 1
        \action mov, %rsi, 4, 2
        \action mov, %rdi, 5, 3
        .irp n, 12, 13, 14, 15
        \action mov, %r\n, \n, (\n-8)
        .endr
        .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \action movups, %xmm\n, (17+\n), (2*\n-4)
        .endr
.endm

.macro describe move, register, column, index
        through_pointer \column, \index
.endm

        .section .rdata, "dr"
        .p2align 3
        .globl stillpoint_resume_rules
stillpoint_resume_rules:
        .quad stillpoint_resume, .Lresume_end, .Lrules, .Lrules_end
.Lrules:
        .text

/* From its first instruction its caller is the frame that it resumes, and each register is said to
   be wherever it will be read from next. So a collector may move objects at any point. */
FUNCTION(stillpoint_resume)
        .set described, .
        rules DEFINE_CFA, R8, 0, IN_REGISTER, RIP, R9, SAME_VALUE, RCX
        for_each_preserved describe
        mov 40(%rsp), %rax
        mov 48(%rsp), %r10
        mov %r10, (%rax)
        for_each_preserved reload
        mov %r8, %rsp
        push %r9
        rules WORDS_BELOW_CFA(RIP), 1
        push %rcx
        rules WORDS_BELOW_CFA(RCX), 2
        push %rbp
        rules WORDS_BELOW_CFA(RBP), 3
        mov %rsp, %rbp
        rules DEFINE_CFA, RBP, 24
        and $-16, %rsp
        sub $32, %rsp
        call stillpoint_restore_stack_guard
        leave
        rules DEFINE_CFA, RSP, 16, SAME_VALUE, RBP
        pop %rcx
        rules DEFINE_CFA, RSP, 8, SAME_VALUE, RCX
        pop %r9
        rules DEFINE_CFA, RSP, 0, IN_REGISTER, RIP, R9
        jmp *%r9
.Lresume_end:
        .section .rdata, "dr"
.Lrules_end:
        .text

/* windows_facts.hpp has the layout. The vector registers are still in place. */
FUNCTION(stillpoint_enter_from_context)
        .seh_proc stillpoint_enter_from_context
        .seh_pushframe
        .seh_stackalloc 32
        .set slot, 64
        .irp register, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15
        .ifnc \register, rsp
        .seh_savereg %\register, slot
        .endif
        .set slot, slot + 8
        .endr
        .seh_endprologue
        cld
        call *%rdx
        ud2
        .seh_endproc

/* With no stack limit meanwhile, or a stack probe would touch every page from one stack to the
   other. */
FUNCTION(stillpoint_call_on_stack)
        .seh_proc stillpoint_call_on_stack
        push %rbp
        .seh_pushreg %rbp
        push %rbx
        .seh_pushreg %rbx
        mov %rsp, %rbp
        .seh_setframe %rbp, 0
        .seh_endprologue
        mov STACK_LIMIT, %rbx
        movq $0, STACK_LIMIT
        lea -32(%r8), %rsp
        call *%rdx
        mov %rbx, STACK_LIMIT
        lea 0(%rbp), %rsp
        pop %rbx
        pop %rbp
        ret
        .seh_endproc
