/* 64-bit RISC-V, for risc/calls.S. */

#define SP sp
#define FP s0
#define A0 a0
#define A1 a1
#define A2 a2
#define A3 a3
#define A4 a4
#define A5 a5
#define SCRATCH t1
#define N_SP 2
#define N_FP 8
#define N_A0 10
#define N_A1 11
#define N_A2 12
#define N_A3 13
#define N_LINK 1
#define LINK_COLUMN 1
#define IP_COLUMN 64
#define REGISTER_COUNT 45
#define LINKAGE_BYTES 0
#define LINK_FROM_CFA (-8)

.macro branch_target; .endm
.macro load_word name, base, offset; ld \name, \offset(\base); .endm
.macro store_word name, base, offset; sd \name, \offset(\base); .endm
.macro load_float name, base, offset; fld \name, \offset(\base); .endm
.macro store_float name, base, offset; fsd \name, \offset(\base); .endm
.macro store_zero base, offset; sd zero, \offset(\base); .endm
.macro load_link base, offset; ld ra, \offset(\base); .endm
.macro store_link base, offset; sd ra, \offset(\base); .endm
.macro add_offset to, from, offset; addi \to, \from, \offset; .endm
.macro grow_stack bytes; addi sp, sp, -\bytes; .endm
.macro call_scratch; jalr SCRATCH; .endm
.macro jump_scratch; jr SCRATCH; .endm
.macro return_to_link; ret; .endm
.macro crash; unimp; .endm

.macro each_preserved do, argument
        .irp n, 8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27
        \do word, x\n, \n, \n, \argument
        .endr
        .irp n, 8, 9
        \do float, f\n, (25 + \n), (32 + \n), \argument
        .endr
        .irp n, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27
        \do float, f\n, (17 + \n), (32 + \n), \argument
        .endr
.endm
