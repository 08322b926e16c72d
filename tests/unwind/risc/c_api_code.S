/* The function that c_api_code.h describes. It is copied, and its labels say where things end. */
#include "instructions.inc"

#define LABEL(name) .globl c_api_##name; c_api_##name:
#define FRAME_BYTES (LINKAGE_BYTES + 32)
#ifdef __mips__
#define RESULT $2
#else
#define RESULT A0
#endif

        .data
        .p2align 4
LABEL(begin)
        grow_stack FRAME_BYTES
LABEL(grown)
        store_link SP, (FRAME_BYTES + LINK_FROM_CFA)
        store_word FP, SP, LINKAGE_BYTES
LABEL(saved)
        store_zero SP, (LINKAGE_BYTES + 8)
        load_word FP, SP, (LINKAGE_BYTES + 8)
        add_offset FP, FP, 1
        add_offset SCRATCH, A0, 0
        call_scratch
LABEL(called)
        add_offset RESULT, FP, 0
        load_word FP, SP, LINKAGE_BYTES
        load_link SP, (FRAME_BYTES + LINK_FROM_CFA)
LABEL(restored)
        add_offset SP, SP, FRAME_BYTES
LABEL(shrunk)
        return_to_link
LABEL(clean_up)
        add_offset FP, FP, 10
        load_word SCRATCH, A0, (6 * __SIZEOF_POINTER__)
        call_scratch
LABEL(handler)
        add_offset FP, FP, 100
        add_offset RESULT, FP, 0
        load_word FP, SP, LINKAGE_BYTES
        load_link SP, (FRAME_BYTES + LINK_FROM_CFA)
        add_offset SP, SP, FRAME_BYTES
        return_to_link
LABEL(end)

        .p2align 2
LABEL(facts)
        .long N_FP, N_LINK, LINKAGE_BYTES, FRAME_BYTES, FRAME_BYTES + LINK_FROM_CFA

        .section .note.GNU-stack, "", %progbits
