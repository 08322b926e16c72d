/* A32, for risc/c_api_code.S. */

#define SP sp
#define FP r7
#define A0 r0
#define SCRATCH ip
#define N_FP 7
#define N_LINK 14
#define LINKAGE_BYTES 0
#define LINK_FROM_CFA (-4)

        .syntax unified
        .arm

.macro load_word name, base, offset; ldr \name, [\base, #\offset]; .endm
.macro store_word name, base, offset; str \name, [\base, #\offset]; .endm
.macro store_zero base, offset; mov r3, #0; str r3, [\base, #\offset]; .endm
.macro load_link base, offset; ldr lr, [\base, #\offset]; .endm
.macro store_link base, offset; str lr, [\base, #\offset]; .endm
.macro add_offset to, from, offset; add \to, \from, #\offset; .endm
.macro grow_stack bytes; sub sp, sp, #\bytes; .endm
.macro call_scratch; blx SCRATCH; .endm
.macro return_to_link; bx lr; .endm
