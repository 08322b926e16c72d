/* MIPS64, for risc/calls.S. */

#define SP $29
#define FP $30
#define A0 $4
#define A1 $5
#define A2 $6
#define A3 $7
#define A4 $8
#define A5 $9
#define SCRATCH $25
#define N_SP 29
#define N_FP 30
#define N_A0 4
#define N_A1 5
#define N_A2 6
#define N_A3 7
#define N_LINK 31
#define LINK_COLUMN 31
#define IP_COLUMN 66
#define REGISTER_COUNT 41
#define LINKAGE_BYTES 0
#define LINK_FROM_CFA (-8)

/* A function finds its globals from its own address in $25. Every delay slot is left empty. */
        .set noreorder

.macro branch_target; .endm
.macro load_word name, base, offset; ld \name, \offset(\base); .endm
.macro store_word name, base, offset; sd \name, \offset(\base); .endm
.macro load_float name, base, offset; ldc1 \name, \offset(\base); .endm
.macro store_float name, base, offset; sdc1 \name, \offset(\base); .endm
.macro store_zero base, offset; sd $0, \offset(\base); .endm
.macro load_link base, offset; ld $31, \offset(\base); .endm
.macro store_link base, offset; sd $31, \offset(\base); .endm
.macro add_offset to, from, offset; daddiu \to, \from, \offset; .endm
.macro grow_stack bytes; daddiu SP, SP, -\bytes; .endm
.macro call_scratch; jalr SCRATCH; nop; .endm
.macro jump_scratch; jr SCRATCH; nop; .endm
.macro return_to_link; jr $31; nop; .endm
.macro crash; break; .endm

.macro each_preserved do, argument
        .irp n, 30, 16, 17, 18, 19, 20, 21, 22, 23, 28
        \do word, $\n, \n, \n, \argument
        .endr
        .irp n, 24, 25, 26, 27, 28, 29, 30, 31
        \do float, $f\n, (9 + \n), (32 + \n), \argument
        .endr
.endm
