/* The C interface, as a runtime written in C would use it. */
#include <stillpoint/unwind.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that sets a callee-saved COUNTER to 1, calls its argument and returns the counter.
   Its pads add 10 and 100 to that. */
#include "c_api_code.h"
#include "c_api_system.h"

#if defined(__linux__) && (defined(__arm__) || !defined(__GLIBC__))
#define VISIBILITY SP_SHOW_TO_DEBUGGER /* See kHasFrameRegistry in linux/system.hpp. */
#else
#define VISIBILITY (SP_SHOW_TO_EXCEPTIONS | SP_SHOW_TO_DEBUGGER)
#endif

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static uintptr_t code;
static int hook_calls;

static struct {
  sp_exception header;
  void (*go_on)(sp_exception*); /* Six words in. */
} thrown;

static int call(void (*callee)(void)) { return ((int (*)(void (*)(void)))code)(callee); }

static void register_function(void) {
  void* page = map_code_page();
  code = (uintptr_t)memcpy(page, CODE, CODE_BYTES);
  __builtin___clear_cache(page, (char*)page + CODE_BYTES);
  sp_rules rules;
  sp_rules_init(&rules);
  describe_code(&rules);
  CHECK(sp_rules_error(&rules) == NULL);

  sp_code_info info = {{code, code + CODE_BYTES}, "from C", &thrown, SP_NATIVE};
  CHECK(sp_code_register(&info, &rules, 0) == SP_CODE_BAD_KIND);
  info.kind = SP_MANAGED;
  CHECK(sp_code_register_eh_frame(&info, "junk", 4, 0) == SP_CODE_BAD_RULES);
  CHECK(sp_code_register(&info, &rules, VISIBILITY) == SP_CODE_OK);
  CHECK(strstr(sp_code_describe(sp_code_register(&info, NULL, 0)), "overlaps") != NULL);
  sp_rules_destroy(&rules);
  CHECK(sp_code_find(code + 3, &info) && strcmp(info.name, "from C") == 0);
}

static bool double_counter(const sp_frame* frame, void* unused) {
  sp_code_info info;
  uintptr_t value;
  if (!sp_frame_code(frame, &info)) return unused == NULL;
  CHECK(info.user_data == &thrown && sp_frame_kind_of(frame) == SP_MANAGED);
  CHECK(sp_frame_ip(frame) == code + RETURN && !sp_frame_interrupted(frame));
  CHECK(sp_frame_cfa(frame) == sp_frame_sp(frame) + FRAME_BYTES &&
        sp_frame_value(frame, COUNTER, &value));
  *sp_frame_location(frame, COUNTER) = 2 * value;
  return true;
}

static void walk_self(void) {
  uintptr_t addresses[2];
  CHECK(sp_backtrace(addresses, 2) == 2 && addresses[1] == code + RETURN);
  CHECK(sp_walk_stack(double_counter, NULL) == SP_WALK_OUTERMOST);
}

static void walk_from_signal(void* context) {
  sp_walker walker;
  uintptr_t addresses[32];
  const size_t count = sp_backtrace_signal(context, addresses, 32);
  size_t index = 0;
  sp_walker_from_signal(&walker, context);
  for (const sp_frame* frame; (frame = sp_walker_next(&walker)) != NULL;
       double_counter(frame, NULL)) {
    CHECK(index < count && addresses[index] == sp_frame_ip(frame));
    ++index;
  }
  CHECK(sp_walker_end(&walker) == SP_WALK_OUTERMOST);
  sp_walker_apply_to_signal(&walker, context);
}

static void signal_self(void) { interrupt_self(walk_from_signal); }

static sp_landing_pads examine(const sp_frame* frame, sp_exception* exception, bool is_search) {
  CHECK(exception == &thrown.header);
  const sp_landing_pads pads = {sp_frame_instruction(frame) < code + RETURN ? code + CLEAN_UP : 0,
                                is_search ? code + HANDLER : 0};
  return pads;
}

static void count_hook(sp_exception* exception, const sp_frame* catcher) {
  hook_calls += exception == &thrown.header && catcher != NULL;
}

static void on_fault(sp_fault_kind kind, uintptr_t address, const sp_context* context) {
  CHECK(kind == SP_NULL_ACCESS && address == 0 && sp_context_get(context, COUNTER) == 1);
  CHECK(sp_exception_find_handler(&thrown.header, NULL, NULL) == code + HANDLER);
  sp_exception_throw(&thrown.header);
}

static bool count_records(const sp_frame* frame, void* count) {
  *(int*)count += sp_frame_transition(frame) == *sp_transition_slot(sp_thread_current());
  return true;
}

static void walk_under_record(void* count) { sp_walk_stack(count_records, count); }

int main(void) {
  register_function();
  CHECK(call(walk_self) == 2);

  CHECK(call(signal_self) == 2);

  thrown.header.examine = examine;
  thrown.header.before_unwinding = count_hook;
  thrown.go_on = sp_exception_continue;
  CHECK(sp_exception_throw(&thrown.header) == SP_WALK_OUTERMOST);
  CHECK(sp_fault_catch(on_fault) && call(NULL) == 111 && hook_calls == 1);

  int records = 0;
  sp_transition_run(sp_thread_attach(), NULL, walk_under_record, &records);
  CHECK(records == 1 && *sp_transition_slot(sp_thread_current()) == NULL);

  static char dump[1 << 16];
  CHECK(sp_dump_to_buffer(dump, 100) == SP_DUMP_TRUNCATED);
  CHECK(sp_dump_to_buffer(dump, sizeof dump) == SP_DUMP_COMPLETE && strstr(dump, "\"BP\"") != NULL);
  CHECK(sp_code_unregister(code));
  return 0;
}
