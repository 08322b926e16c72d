/* The generated function of c_api_test.c. */
#pragma once

#include <stillpoint/unwind.h>

#ifdef __i386__
enum { FP = 5, COUNTER = 3, FRAME_BYTES = 32, LOCALS = 20, SET_UP = 3 };
enum { RETURN = 15, CLEAN_UP = 23, HANDLER = 32 };
static const unsigned char CODE[] = {
    0x55,                   /*  0: push ebp */
    0x89, 0xe5,             /*  1: mov ebp, esp */
    0x53,                   /*  3: push ebx */
    0x83, 0xec, 20,         /*  4: sub esp, 20 */
    0xbb, 1,    0,    0, 0, /*  7: mov ebx, 1 */
    0xff, 0x55, 8,          /* 12: call [ebp + 8] */
    0x89, 0xd8,             /* 15: mov eax, ebx */
    0x83, 0xc4, 20,         /* 17: add esp, 20 */
    0x5b,                   /* 20: pop ebx */
    0x5d,                   /* 21: pop ebp */
    0xc3,                   /* 22: ret */
    0x83, 0xc3, 10,         /* 23: add ebx, 10 */
    0x89, 0x04, 0x24,       /* 26: mov [esp], eax */
    0xff, 0x50, 24,         /* 29: call [eax + 24] */
    0x83, 0xc3, 100,        /* 32: add ebx, 100 */
    0xeb, 0xea,             /* 35: jmp 15 */
};
#else
#ifdef _WIN32
enum { ARG = 1 }; /* rcx */
#else
enum { ARG = 7 }; /* rdi */
#endif
enum { FP = 6, COUNTER = 3, FRAME_BYTES = 64, LOCALS = 40, SET_UP = 4 };
enum { RETURN = 16, CLEAN_UP = 25, HANDLER = 31 };
static const unsigned char CODE[] = {
    0x55,                          /*  0: push rbp */
    0x48, 0x89,       0xe5,        /*  1: mov rbp, rsp */
    0x53,                          /*  4: push rbx */
    0x48, 0x83,       0xec, 40,    /*  5: sub rsp, 40 */
    0xbb, 1,          0,    0,  0, /*  9: mov ebx, 1 */
    0xff, 0xd0 + ARG,              /* 14: call ARG */
    0x89, 0xd8,                    /* 16: mov eax, ebx */
    0x48, 0x83,       0xc4, 40,    /* 18: add rsp, 40 */
    0x5b,                          /* 22: pop rbx */
    0x5d,                          /* 23: pop rbp */
    0xc3,                          /* 24: ret */
    0x83, 0xc3,       10,          /* 25: add ebx, 10 */
    0xff, 0x50 + ARG, 48,          /* 28: call [ARG + 48] */
    0x83, 0xc3,       100,         /* 31: add ebx, 100 */
    0xeb, 0xec,                    /* 34: jmp 16 */
};
#endif
#define CODE_BYTES sizeof CODE

static void describe_code(sp_rules* rules) {
  sp_rules_pushed(rules, 1, FP);
  sp_rules_frame_pointer_set(rules, SET_UP, FP, 0);
  sp_rules_pushed(rules, SET_UP + 1, COUNTER);
  sp_rules_stack_grew(rules, 2 * SET_UP + 1, LOCALS);
  sp_rules_epilogue_begins(rules);
  sp_rules_stack_shrank(rules, CLEAN_UP - 3, LOCALS);
  sp_rules_popped(rules, CLEAN_UP - 2, COUNTER);
  sp_rules_popped(rules, CLEAN_UP - 1, FP);
  sp_rules_epilogue_ended(rules, CLEAN_UP);
}
