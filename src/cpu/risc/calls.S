/* Context::capture, and the calls of cpu/context_call.hpp and cpu/unwinding.hpp, written once in
   terms of each CPU's instructions.inc. That file names registers (SP, FP, the arguments A0 to A5
   and a SCRATCH, with N_ before a name for its number), and has a macro for each step used here.
   `each_preserved` runs a macro for each of kPreserved, with its kind, name, number and column.

   Each function is described exactly at every instruction, because a thread may be stopped and
   walked at any of them. */

#include "instructions.inc"

#define N_IP 32
#define CONTEXT_WORDS (REGISTER_COUNT + 3)

/* Pieces of DWARF: "this register is at the address that the next n bytes compute", the same for
   the CFA's value, "a register plus an offset" and "load". */
#define SAVED_AT 0x10
#define CFA_IS 0x0f
#define FROM(number, offset) 0x70 + number, ((offset) & 0x7f) | 0x80, (offset) >> 7
#define LOAD 0x06

.macro begin_function name, description
        .p2align 4
        .globl \name
        .type \name, %function
\name:
        .cfi_startproc
        \description
        branch_target
.endm

.macro end_function name
        .cfi_endproc
        .size \name, . - \name
.endm

/* The link register is kept at the top of the frame, or in the caller's linkage area. */
.macro open_frame bytes
        .set frame_bytes, (LINKAGE_BYTES + \bytes + 8 + 15) & ~15
        grow_stack frame_bytes
        .cfi_def_cfa_offset frame_bytes
        store_link SP, (frame_bytes + LINK_FROM_CFA)
        .cfi_offset LINK_COLUMN, LINK_FROM_CFA
.endm

.macro close_frame
        load_link SP, (frame_bytes + LINK_FROM_CFA)
        .cfi_restore LINK_COLUMN
        add_offset SP, SP, frame_bytes
        .cfi_def_cfa_offset 0
        return_to_link
.endm

.macro store_preserved kind, name, number, column, base
        store_\kind \name, \base, (context_at + 8 * \number)
.endm

/* Fills the Context at an offset from \base. The caller's stack pointer is \depth bytes up. */
.macro store_context base, offset, depth
        .set context_at, \offset
        .set word, 0
        .rept CONTEXT_WORDS
        store_zero \base, (context_at + 8 * word)
        .set word, word + 1
        .endr
        each_preserved store_preserved, \base
        add_offset SCRATCH, SP, \depth
        store_word SCRATCH, \base, (context_at + 8 * N_SP)
        store_link \base, (context_at + 8 * N_IP)
.endm

.macro call_with_context
        open_frame (8 * CONTEXT_WORDS)
        store_context SP, LINKAGE_BYTES, frame_bytes
        add_offset SCRATCH, A2, 0
        add_offset A2, SP, LINKAGE_BYTES
        call_scratch
        close_frame
.endm

        .text

begin_function stillpoint_capture_context
        store_context A0, 0, 0
        return_to_link
end_function stillpoint_capture_context

        .hidden stillpoint_call_with_context
begin_function stillpoint_call_with_context
        call_with_context
end_function stillpoint_call_with_context

        .hidden stillpoint_call_in_region
begin_function stillpoint_call_in_region
        .cfi_personality 0x1b, stillpoint_unwind_region  /* A signed 32-bit offset from here. */
        call_with_context
end_function stillpoint_call_in_region

.macro next_pointer kind
        .set pointer_at, pointer_at + 8
        .ifc \kind, vector
        .set pointer_at, pointer_at + 8
        .endif
.endm

.macro through_pointer kind, name, number, column, unused
        .cfi_escape SAVED_AT, \column, 4, FROM(N_A1, pointer_at), LOAD
        next_pointer \kind
.endm

.macro reload kind, name, number, column, unused
        load_word SCRATCH, A1, pointer_at
        load_\kind \name, SCRATCH, 0
        .cfi_same_value \column
        next_pointer \kind
.endm

/* From its first instruction its caller is the frame that it resumes, and each register is said to
   be wherever it will be read from next. So a collector may move objects at any point. */
.macro describe_resume
        .cfi_signal_frame
        .cfi_return_column IP_COLUMN
        .cfi_def_cfa N_A2, 0
        .cfi_register IP_COLUMN, N_A3
        .cfi_same_value N_A0
        .set pointer_at, 0
        each_preserved through_pointer
.endm

        .hidden stillpoint_resume
begin_function stillpoint_resume, describe_resume
        store_word A5, A4, 0
        .set pointer_at, 0
        each_preserved reload
        add_offset SP, A2, 0
        add_offset SCRATCH, A3, 0
        jump_scratch
end_function stillpoint_resume

.macro in_context kind, name, number, column, unused
        .cfi_escape SAVED_AT, \column, 3, FROM(N_SP, LINKAGE_BYTES + 8 * \number)
.endm

.macro describe_entry
        .cfi_signal_frame
        .cfi_return_column IP_COLUMN
        .cfi_escape CFA_IS, 4, FROM(N_SP, LINKAGE_BYTES + 8 * N_SP), LOAD
        .set general, 0
        .rept N_IP
        in_context word, any, general, general
        .set general, general + 1
        .endr
        each_preserved in_context
        in_context word, any, N_IP, IP_COLUMN
        in_context word, any, N_LINK, LINK_COLUMN
.endm

        .hidden stillpoint_enter_from_context
begin_function stillpoint_enter_from_context, describe_entry
        add_offset SCRATCH, A1, 0
        call_scratch
        crash
end_function stillpoint_enter_from_context

        .hidden stillpoint_call_on_stack
begin_function stillpoint_call_on_stack
        open_frame 8
        store_word FP, SP, LINKAGE_BYTES
        .cfi_rel_offset N_FP, LINKAGE_BYTES
        add_offset FP, SP, 0
        .cfi_def_cfa_register N_FP
        add_offset SP, A2, (-LINKAGE_BYTES)
        add_offset SCRATCH, A1, 0
        call_scratch
        add_offset SP, FP, 0
        .cfi_def_cfa_register N_SP
        load_word FP, SP, LINKAGE_BYTES
        .cfi_restore N_FP
        close_frame
end_function stillpoint_call_on_stack

        .section .note.GNU-stack, "", %progbits
