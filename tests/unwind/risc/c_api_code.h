/* The generated function of c_api_test.c, which is in c_api_code.S. */
#pragma once

#include <stillpoint/unwind.h>

extern const unsigned char c_api_begin[], c_api_grown[], c_api_saved[], c_api_called[],
    c_api_restored[], c_api_shrunk[], c_api_clean_up[], c_api_handler[], c_api_end[];
extern const struct c_api_facts {
  unsigned counter, link, counter_at, frame_bytes, link_at;
} c_api_facts;

#define OFFSET_OF(label) ((uintptr_t)c_api_##label - (uintptr_t)c_api_begin)

#define CODE c_api_begin
#define CODE_BYTES OFFSET_OF(end)
#define COUNTER c_api_facts.counter
#define FRAME_BYTES c_api_facts.frame_bytes
#define CLEAN_UP OFFSET_OF(clean_up)
#define HANDLER OFFSET_OF(handler)
#ifdef __powerpc64__
#define RETURN (OFFSET_OF(called) - 4) /* The TOC pointer is reloaded after the call. */
#else
#define RETURN OFFSET_OF(called)
#endif

static void describe_code(sp_rules* rules) {
  sp_rules_stack_grew(rules, OFFSET_OF(grown), FRAME_BYTES);
  sp_rules_saved(rules, OFFSET_OF(saved), c_api_facts.link, c_api_facts.link_at);
  sp_rules_saved(rules, OFFSET_OF(saved), COUNTER, c_api_facts.counter_at);
  sp_rules_epilogue_begins(rules);
  sp_rules_restored(rules, OFFSET_OF(restored), COUNTER);
  sp_rules_restored(rules, OFFSET_OF(restored), c_api_facts.link);
  sp_rules_stack_shrank(rules, OFFSET_OF(shrunk), FRAME_BYTES);
  sp_rules_epilogue_ended(rules, CLEAN_UP);
}
