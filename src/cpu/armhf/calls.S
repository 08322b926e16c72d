/* Context::capture, and the calls of cpu/context_call.hpp and cpu/unwinding.hpp.

   Each function is described twice. EXIDX serves C++ exceptions, and holds only at calls. .eh_frame
   serves our own walks, and is exact at every instruction, since a thread may be stopped at any. */

#define SLOT(number) (4 * (number))
#define N_SP 13
#define N_LR 14
#define N_PC 15
#define N_D8 16
#define CONTEXT_BYTES SLOT(35)
#define DOUBLE_COLUMN(index) (264 + (index))

/* Pieces of DWARF: "this register is at the address that the next n bytes compute", the same for
   the CFA's value, "a register plus an offset" and "load". Numbers take two bytes. */
#define SAVED_AT 0x10
#define CFA_IS 0x0f
#define NUMBER(value) ((value) & 0x7f) | 0x80, (value) >> 7
#define FROM(number, offset) 0x70 + number, NUMBER(offset)
#define LOAD 0x06

        .syntax unified
        .arm
        .cfi_sections .eh_frame
        .text

.macro begin_function name
        .p2align 4
        .globl \name
        .type \name, %function
\name:
        .fnstart
        .cfi_startproc
.endm

.macro end_function name
        .cfi_endproc
        .fnend
        .size \name, . - \name
.endm

/* Fills the Context at \base, using ip. The caller's stack pointer is \depth bytes up. */
.macro store_context base, depth
        add ip, \base, #SLOT(4)
        stm ip, {r4-r11}
        add ip, \base, #SLOT(N_D8)
        vstm ip, {d8-d15}
        add ip, sp, #\depth
        str ip, [\base, #SLOT(N_SP)]
        bic ip, lr, #1
        str ip, [\base, #SLOT(N_PC)]
        mov ip, #0
        .irp zeroed, 0, 1, 2, 3, 12, N_LR, 32, 33, 34  /* The last: vector_state and interrupted. */
        str ip, [\base, #SLOT(\zeroed)]
        .endr
.endm

/* personality.cpp relies on the layout of this frame. */
.macro call_with_context return_label
        push {lr}
        .save {lr}
        .cfi_def_cfa_offset 4
        .cfi_offset N_LR, -4
        sub sp, sp, #CONTEXT_BYTES
        .pad #CONTEXT_BYTES
        .cfi_def_cfa_offset CONTEXT_BYTES + 4
        store_context sp, (CONTEXT_BYTES + 4)
        mov ip, r2
        mov r2, sp
        blx ip
\return_label:
        add sp, sp, #CONTEXT_BYTES
        .cfi_def_cfa_offset 4
        pop {pc}
.endm

begin_function stillpoint_capture_context
        store_context r0, 0
        bx lr
end_function stillpoint_capture_context

        .hidden stillpoint_call_with_context
begin_function stillpoint_call_with_context
        call_with_context .Lreturned
end_function stillpoint_call_with_context

        .globl stillpoint_region_return
        .hidden stillpoint_call_in_region, stillpoint_region_return
begin_function stillpoint_call_in_region
        .personality stillpoint_region_personality
        call_with_context stillpoint_region_return
end_function stillpoint_call_in_region

/* Runs a macro for each of kPreserved, with its name, its column and its first place in that list. */
.macro each_preserved do
        \do ldr, r7, 7, 0
        .irp n, 4, 5, 6
        \do ldr, r\n, \n, (\n-3)
        .endr
        .irp n, 8, 9, 10, 11
        \do ldr, r\n, \n, (\n-4)
        .endr
        .irp n, 8, 9, 10, 11, 12, 13, 14, 15
        \do vldr, d\n, (256+\n), (2*\n-8)
        .endr
.endm

.macro through_pointer load, name, column, index
        .cfi_escape SAVED_AT, NUMBER(\column), 4, FROM(1, SLOT(\index)), LOAD
.endm

.macro reload load, name, column, index
        ldr ip, [r1, #SLOT(\index)]
        \load \name, [ip]
        .cfi_same_value \column
.endm

/* From its first instruction its caller is the frame that it resumes, and each register is said to
   be wherever it will be read from next. So a collector may move objects at any point. */
        .hidden stillpoint_resume
begin_function stillpoint_resume
        .cantunwind
        .cfi_signal_frame
        .cfi_return_column N_PC
        .cfi_def_cfa 2, 0
        .cfi_register N_PC, 3
        .cfi_same_value 0
        each_preserved through_pointer
        ldm sp, {ip, lr}
        str lr, [ip]
        each_preserved reload
        mov sp, r2
        bx r3
end_function stillpoint_resume

        .hidden stillpoint_enter_from_context
begin_function stillpoint_enter_from_context
        .save {r0-r15}
        .cfi_signal_frame
        .cfi_return_column N_PC
        .cfi_escape CFA_IS, 4, FROM(N_SP, SLOT(N_SP)), LOAD
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        .cfi_escape SAVED_AT, \n, 3, FROM(N_SP, SLOT(\n))
        .endr
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7
        .cfi_escape SAVED_AT, NUMBER(DOUBLE_COLUMN(\n)), 3, FROM(N_SP, SLOT(N_D8 + 2 * \n))
        .endr
        blx r1
        udf #0
end_function stillpoint_enter_from_context

        .hidden stillpoint_call_on_stack
begin_function stillpoint_call_on_stack
        push {r7, lr}
        .save {r7, lr}
        .cfi_def_cfa_offset 8
        .cfi_offset 7, -8
        .cfi_offset N_LR, -4
        mov r7, sp
        .setfp r7, sp
        .cfi_def_cfa_register 7
        mov sp, r2
        blx r1
        mov sp, r7
        pop {r7, pc}
end_function stillpoint_call_on_stack

        .section .note.GNU-stack, "", %progbits
