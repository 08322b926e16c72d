/* AArch64, for risc/calls.S. */

#define SP sp
#define FP x29
#define A0 x0
#define A1 x1
#define A2 x2
#define A3 x3
#define A4 x4
#define A5 x5
#define SCRATCH x16
#define N_SP 31
#define N_FP 29
#define N_A0 0
#define N_A1 1
#define N_A2 2
#define N_A3 3
#define N_LINK 30
#define LINK_COLUMN 30
#define IP_COLUMN 96
#define REGISTER_COUNT 41
#define LINKAGE_BYTES 0
#define LINK_FROM_CFA (-8)

/* "hint 38" is "bti jc". A jump is a `ret`, since a landing pad need not be a branch target. */
.macro branch_target; hint 38; .endm
.macro load_word name, base, offset; ldr \name, [\base, \offset]; .endm
.macro store_word name, base, offset; str \name, [\base, \offset]; .endm
.macro store_zero base, offset; str xzr, [\base, \offset]; .endm
.macro load_link base, offset; ldr x30, [\base, \offset]; .endm
.macro store_link base, offset; str x30, [\base, \offset]; .endm
.macro add_offset to, from, offset; add \to, \from, \offset; .endm
.macro grow_stack bytes; sub sp, sp, \bytes; .endm
.macro call_scratch; blr SCRATCH; .endm
.macro jump_scratch; ret SCRATCH; .endm
.macro return_to_link; ret; .endm
.macro crash; udf 0; .endm

.macro each_preserved do, argument
        .irp n, 29, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
        \do word, x\n, \n, \n, \argument
        .endr
        .irp n, 8, 9, 10, 11, 12, 13, 14, 15
        \do word, d\n, (25 + \n), (64 + \n), \argument
        .endr
.endm

/* One file without this note would turn branch protection off for the whole library. */
#ifdef __ARM_FEATURE_BTI_DEFAULT
        .pushsection .note.gnu.property, "a"
        .p2align 3
        .word 4, 16, 5  /* NT_GNU_PROPERTY_TYPE_0 */
        .asciz "GNU"
        .word 0xc0000000, 4, 3, 0  /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
        .popsection
#endif
