/* Calls a link with the trap flag set for the length of the call. */
        .text
#ifdef __i386__
#ifdef _WIN32
#define stillpoint_test_call_stepping _stillpoint_test_call_stepping
#endif
        .globl stillpoint_test_call_stepping
stillpoint_test_call_stepping:
        .cfi_startproc
        push %ebp
        .cfi_adjust_cfa_offset 4
        .cfi_rel_offset %ebp, 0
        mov %esp, %ebp
        .cfi_def_cfa_register %ebp
        mov 8(%ebp), %ecx
        add $4, %ecx
        pushfl
        push %ecx
        pushfl
        orl $0x100, (%esp)
        popfl
        call *-4(%ecx)
        pop %ecx
        popfl
        pop %ebp
        .cfi_def_cfa %esp, 4
        .cfi_restore %ebp
        ret
        .cfi_endproc
#elif defined(_WIN32)
        .globl stillpoint_test_call_stepping
        .seh_proc stillpoint_test_call_stepping
stillpoint_test_call_stepping:
        push %rbp
        .seh_pushreg %rbp
        mov %rsp, %rbp
        .seh_setframe %rbp, 0
        .seh_endprologue
        pushfq
        sub $40, %rsp
        pushfq
        orq $0x100, (%rsp)
        add $8, %rcx
        popfq
        call *-8(%rcx)
        lea -8(%rbp), %rsp
        popfq
        pop %rbp
        ret
        .seh_endproc
#else
        .globl stillpoint_test_call_stepping
        .type stillpoint_test_call_stepping, @function
stillpoint_test_call_stepping:
        .cfi_startproc
        pushfq
        .cfi_adjust_cfa_offset 8
        pushfq
        .cfi_adjust_cfa_offset 8
        orq $0x100, (%rsp)
        add $8, %rdi
        popfq
        .cfi_adjust_cfa_offset -8
        call *-8(%rdi)
        popfq
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc
#endif

#ifndef _WIN32
        .section .note.GNU-stack, "", @progbits
#endif
