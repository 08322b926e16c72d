/* 64-bit PowerPC, for risc/calls.S. */

#define SP 1
#define FP 31
#define A0 3
#define A1 4
#define A2 5
#define A3 6
#define A4 7
#define A5 8
#define SCRATCH 12
#define N_SP 1
#define N_FP 31
#define N_A0 3
#define N_A1 4
#define N_A2 5
#define N_A3 6
#define N_LINK 33
#define LINK_COLUMN 65
#define IP_COLUMN 67
#define REGISTER_COUNT 79
#define LINKAGE_BYTES 32
#define LINK_FROM_CFA 16

/* A function finds its TOC from its own address in r12, and leaves the caller to restore r2. */
        .abiversion 2

.macro branch_target; .endm
.macro load_word name, base, offset; ld \name, \offset(\base); .endm
.macro store_word name, base, offset; std \name, \offset(\base); .endm
.macro load_float name, base, offset; lfd \name, \offset(\base); .endm
.macro store_float name, base, offset; stfd \name, \offset(\base); .endm
.macro load_field name, base, offset; lwz 0, \offset(\base); mtocrf 0x80 >> \name, 0; .endm
.macro store_field name, base, offset; mfcr 0; std 0, \offset(\base); .endm
.macro load_vector name, base, offset
        li 11, \offset
        lxvd2x 0, \base, 11
        xxswapd 32 + \name, 0
.endm
.macro store_vector name, base, offset
        li 11, \offset
        xxswapd 0, 32 + \name
        stxvd2x 0, \base, 11
.endm
.macro store_zero base, offset; li 0, 0; std 0, \offset(\base); .endm
.macro load_link base, offset; ld 0, \offset(\base); mtlr 0; .endm
.macro store_link base, offset; mflr 0; std 0, \offset(\base); .endm
.macro add_offset to, from, offset; addi \to, \from, \offset; .endm
.macro grow_stack bytes; stdu SP, -\bytes(SP); .endm
.macro call_scratch; std 2, 24(SP); mtctr SCRATCH; bctrl; ld 2, 24(SP); .endm
.macro jump_scratch; mtctr SCRATCH; bctr; .endm
.macro return_to_link; blr; .endm
.macro crash; trap; .endm

.macro each_preserved do, argument
        .irp n, 31, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
        \do word, \n, \n, \n, \argument
        .endr
        .irp n, 2, 3, 4
        \do field, \n, (32 + \n), (68 + \n), \argument
        .endr
        .irp n, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
        \do float, \n, (23 + \n), (32 + \n), \argument
        .endr
        .irp n, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
        \do vector, \n, (15 + 2 * \n), (77 + \n), \argument
        .endr
.endm
