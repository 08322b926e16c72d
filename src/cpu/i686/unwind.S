/* Transfers of control that C++ cannot express; cpu/unwinding.hpp declares them. Each is described
   exactly at every instruction, because a thread may be stopped and walked at any of them. */

#ifdef _WIN32
#define FUNCTION(name) .globl _##name; .def _##name; .scl 2; .type 32; .endef; .p2align 4; _##name:
#define END(name)
#define NEWEST_HANDLER %fs:0
#define STACK_LIMIT %fs:8
#else
#define FUNCTION(name) .globl name; .hidden name; .type name, @function; .p2align 4; name:
#define END(name) .size name, . - name
#endif

/* Pieces of DWARF: "this register is at the address that the next n bytes compute", the same for
   the CFA's value, "a register plus an offset", "add" and "load". */
#define SAVED_AT 0x10
#define CFA_IS 0x0f
#define FROM_ESP 0x74
#define FROM_EBP 0x75
#define PLUS 0x23
#define LOAD 0x06

#define ARGUMENT(index) (4 + 4 * (index))

        .text

.macro through_pointer number, index
        .cfi_escape SAVED_AT, \number, 6, FROM_ESP, ARGUMENT(1), LOAD, PLUS, 4 * \index, LOAD
.endm

.macro reload register, index
        mov 4 * \index(%ecx), %eax
        mov (%eax), \register
        .cfi_same_value \register
.endm

/* From its first instruction its caller is the frame that it resumes, and each register is said to
   be wherever it will be read from next. So a collector may move objects at any point. */
FUNCTION(stillpoint_resume)
        .cfi_startproc simple
        .cfi_signal_frame
        .cfi_escape CFA_IS, 3, FROM_ESP, ARGUMENT(2), LOAD
        .cfi_escape SAVED_AT, 8, 2, FROM_ESP, ARGUMENT(3)
        .cfi_escape SAVED_AT, 0, 2, FROM_ESP, ARGUMENT(0)
        through_pointer 5, 0
        through_pointer 3, 1
        through_pointer 6, 2
        through_pointer 7, 3
        mov ARGUMENT(4)(%esp), %eax
        mov ARGUMENT(5)(%esp), %ecx
        mov %ecx, (%eax)
#ifdef _WIN32
        /* Takes the discarded frames off the list of handlers, which ends in all ones. */
1:      mov NEWEST_HANDLER, %eax
        cmp ARGUMENT(2)(%esp), %eax
        jae 2f
        mov (%eax), %eax
        mov %eax, NEWEST_HANDLER
        jmp 1b
2:
#endif
        mov ARGUMENT(1)(%esp), %ecx
        reload %ebp, 0
        reload %ebx, 1
        reload %esi, 2
        reload %edi, 3
        mov ARGUMENT(0)(%esp), %eax
        .cfi_same_value %eax
        mov ARGUMENT(3)(%esp), %ecx
        .cfi_register %eip, %ecx
        mov ARGUMENT(2)(%esp), %esp
        .cfi_def_cfa %esp, 0
#ifdef _WIN32
        .irp register, %ecx, %eax, %ebp
        push \register
        .cfi_adjust_cfa_offset 4
        .ifc \register, %ecx
        .cfi_rel_offset %eip, 0
        .else
        .cfi_rel_offset \register, 0
        .endif
        .endr
        mov %esp, %ebp
        .cfi_def_cfa_register %ebp
        and $-16, %esp
        call _stillpoint_restore_stack_guard
        leave
        .cfi_def_cfa %esp, 8
        .cfi_same_value %ebp
        pop %eax
        .cfi_adjust_cfa_offset -4
        .cfi_same_value %eax
        pop %ecx
        .cfi_adjust_cfa_offset -4
        .cfi_register %eip, %ecx
#endif
        jmp *%ecx
        .cfi_endproc
END(stillpoint_resume)

.macro context_at base
        .cfi_escape CFA_IS, 3, \base, 4 * 4, LOAD
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8
        .cfi_escape SAVED_AT, \number, 2, \base, 4 * \number
        .endr
.endm

FUNCTION(stillpoint_enter_from_context)
        .cfi_startproc simple
        .cfi_signal_frame
        context_at FROM_ESP
        mov %esp, %ebp
        context_at FROM_EBP
        cld
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7  /* A call needs the x87 stack empty. */
        ffree %st(\number)
        .endr
        sub $12, %esp
        push %eax
        call *%edx
        ud2
        .cfi_endproc
END(stillpoint_enter_from_context)

FUNCTION(stillpoint_call_on_stack)
        .cfi_startproc
        push %ebp
        .cfi_adjust_cfa_offset 4
        .cfi_rel_offset %ebp, 0
        mov %esp, %ebp
        .cfi_def_cfa_register %ebp
#ifdef _WIN32
        /* With no limit, or a stack probe would touch every page from one stack to the other. */
        push STACK_LIMIT
        movl $0, STACK_LIMIT
#endif
        mov 4 + ARGUMENT(2)(%ebp), %esp
        sub $12, %esp
        push 4 + ARGUMENT(0)(%ebp)
        call *4 + ARGUMENT(1)(%ebp)
#ifdef _WIN32
        mov -4(%ebp), %eax
        mov %eax, STACK_LIMIT
#endif
        leave
        .cfi_def_cfa %esp, 4
        .cfi_restore %ebp
        ret
        .cfi_endproc
END(stillpoint_call_on_stack)

/* Changes no register but eax. */
FUNCTION(stillpoint_return_address)
#ifdef _WIN32
        .globl stillpoint_return_address  /* As inline assembly names it. */
stillpoint_return_address:
#endif
        .cfi_startproc
        mov (%esp), %eax
        ret
        .cfi_endproc
END(stillpoint_return_address)

#ifndef _WIN32
        .section .note.GNU-stack, "", @progbits
#endif
