/* Transfers of control that C++ cannot express; unwind_facts.hpp declares them. Each is described
   exactly at every instruction, because a thread may be stopped and walked at any of them.
   The file does not claim to support shadow stacks, which stillpoint_resume does not unwind. */

#define FUNCTION(name) .globl name; .hidden name; .type name, @function; .p2align 4; name:
#define END(name) .size name, . - name

/* Pieces of DWARF: "this register is at the address that the next n bytes compute", the same for
   the CFA's value, "a register plus an offset" and "load". */
#define SAVED_AT 0x10
#define CFA_IS 0x0f
#define FROM_RSI 0x74
#define FROM_RSP 0x77
#define LOAD 0x06

        .text

.macro through_pointer number, index
        .cfi_escape SAVED_AT, \number, 3, FROM_RSI, 8 * \index, LOAD
.endm

.macro reload register, index
        mov 8 * \index(%rsi), %rax
        mov (%rax), \register
        .cfi_same_value \register
.endm

/* From its first instruction its caller is the frame that it resumes, and each register is said to
   be wherever it will be read from next. So a collector may move objects at any point. */
FUNCTION(stillpoint_resume)
        .cfi_startproc
        .cfi_signal_frame
        .cfi_def_cfa %rdx, 0
        .cfi_register %rip, %rcx
        through_pointer 6, 0
        through_pointer 3, 1
        through_pointer 12, 2
        through_pointer 13, 3
        through_pointer 14, 4
        through_pointer 15, 5
        .cfi_same_value %rdi
        mov %r9, (%r8)
        reload %rbp, 0
        reload %rbx, 1
        reload %r12, 2
        reload %r13, 3
        reload %r14, 4
        reload %r15, 5
        mov %rdx, %rsp
        jmp *%rcx
        .cfi_endproc
END(stillpoint_resume)

FUNCTION(stillpoint_enter_from_context)
        .cfi_startproc simple
        .cfi_signal_frame
        .cfi_escape CFA_IS, 3, FROM_RSP, 8 * 7, LOAD
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
        .cfi_escape SAVED_AT, \number, 3, FROM_RSP, ((8 * \number) & 0x7f) | 0x80, (8 * \number) >> 7
        .endr
        cld
        call *%rsi
        ud2
        .cfi_endproc
END(stillpoint_enter_from_context)

FUNCTION(stillpoint_call_on_stack)
        .cfi_startproc
        push %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbp, 0
        mov %rsp, %rbp
        .cfi_def_cfa_register %rbp
        mov %rdx, %rsp
        call *%rsi
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret
        .cfi_endproc
END(stillpoint_call_on_stack)

        .section .note.GNU-stack, "", @progbits
