/* The generated function of c_api_test.c. */
#pragma once

#include <stillpoint/unwind.h>

enum { RBX = 3, RBP = 6, COUNTER = RBX, FRAME_BYTES = 32 };
enum { RETURN = 13, CLEAN_UP = 19, HANDLER = 25 };
static const unsigned char CODE[] = {
    0x55,                   /*  0: push rbp */
    0x48, 0x89, 0xe5,       /*  1: mov rbp, rsp */
    0x53,                   /*  4: push rbx */
    0x50,                   /*  5: push rax */
    0xbb, 1,    0,    0, 0, /*  6: mov ebx, 1 */
    0xff, 0xd7,             /* 11: call rdi */
    0x89, 0xd8,             /* 13: mov eax, ebx */
    0x59,                   /* 15: pop rcx */
    0x5b,                   /* 16: pop rbx */
    0x5d,                   /* 17: pop rbp */
    0xc3,                   /* 18: ret */
    0x83, 0xc3, 10,         /* 19: add ebx, 10 */
    0xff, 0x57, 48,         /* 22: call [rdi + 48] */
    0x83, 0xc3, 100,        /* 25: add ebx, 100 */
    0xeb, 0xef,             /* 28: jmp 13 */
};
#define CODE_BYTES sizeof CODE
#define COMPLETE_WALK SP_WALK_OUTERMOST

static void describe_code(sp_rules* rules) {
  sp_rules_pushed(rules, 1, RBP);
  sp_rules_frame_pointer_set(rules, 4, RBP, 0);
  sp_rules_pushed(rules, 5, RBX);
  sp_rules_stack_grew(rules, 6, 8);
  sp_rules_epilogue_begins(rules);
  sp_rules_stack_shrank(rules, 16, 8);
  sp_rules_popped(rules, 17, RBX);
  sp_rules_popped(rules, 18, RBP);
  sp_rules_epilogue_ended(rules, CLEAN_UP);
}
