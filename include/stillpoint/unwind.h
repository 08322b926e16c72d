/* Unwinding, faults and dumps for C and other languages. Each function does what its C++
 * counterpart says, in frame_rules.hpp, code_map.hpp, unwind.hpp, transition.hpp, faults.hpp,
 * exceptions.hpp or dump.hpp. Registers go by their DWARF numbers. */
#ifndef STILLPOINT_UNWIND_H
#define STILLPOINT_UNWIND_H

#include <stillpoint/threads.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Room for the registers of the CPU. */
#ifdef __powerpc64__
#define SP_MAX_REGISTERS 80
#else
#define SP_MAX_REGISTERS 64
#endif

/* Frame rules. The structure is the caller's. */

typedef struct sp_rules {
  uint64_t opaque[2 * SP_MAX_REGISTERS + 32] STILLPOINT_ALIGN_8;
} sp_rules;

STILLPOINT_API void sp_rules_init(sp_rules* rules);
STILLPOINT_API void sp_rules_destroy(sp_rules* rules);
STILLPOINT_API void sp_rules_pushed(sp_rules* rules, size_t at, unsigned which);
STILLPOINT_API void sp_rules_popped(sp_rules* rules, size_t at, unsigned which);
STILLPOINT_API void sp_rules_saved(sp_rules* rules, size_t at, unsigned which,
                                   ptrdiff_t offset_from_sp);
STILLPOINT_API void sp_rules_restored(sp_rules* rules, size_t at, unsigned which);
STILLPOINT_API void sp_rules_stack_grew(sp_rules* rules, size_t at, size_t bytes);
STILLPOINT_API void sp_rules_stack_shrank(sp_rules* rules, size_t at, size_t bytes);
STILLPOINT_API void sp_rules_frame_pointer_set(sp_rules* rules, size_t at, unsigned which,
                                               ptrdiff_t offset);
STILLPOINT_API void sp_rules_stack_reset(sp_rules* rules, ptrdiff_t offset);
STILLPOINT_API void sp_rules_epilogue_begins(sp_rules* rules);
STILLPOINT_API void sp_rules_epilogue_ended(sp_rules* rules, size_t at);
STILLPOINT_API void sp_rules_outermost(sp_rules* rules, size_t at);
STILLPOINT_API const char* sp_rules_error(const sp_rules* rules);

/* The code map */

/* The first three are the kinds of registered code. */
typedef enum sp_frame_kind {
  SP_MANAGED,
  SP_TRAMPOLINE,
  SP_CRITICAL,
  SP_NATIVE,
  SP_SIGNAL,
  SP_UNKNOWN
} sp_frame_kind;

enum { SP_SHOW_TO_EXCEPTIONS = 1, SP_SHOW_TO_DEBUGGER = 2, SP_SHOW_TO_PROFILER = 4 };

typedef struct sp_code_info {
  sp_range range;
  const char* name; /* May be null when registering. */
  void* user_data;
  sp_frame_kind kind;
} sp_code_info;

typedef enum sp_code_status {
  SP_CODE_OK,
  SP_CODE_BAD_RANGE,
  SP_CODE_BAD_KIND,
  SP_CODE_OVERLAP,
  SP_CODE_BAD_RULES,
  SP_CODE_TOO_LARGE,
  SP_CODE_OUT_OF_MEMORY,
  SP_CODE_NO_EXCEPTION_RUNTIME,
  SP_CODE_NO_PROFILER_MAP,
  SP_CODE_UNFIT_FOR_EXCEPTIONS
} sp_code_status;

/* `rules` may be null. `visibility` is any of the SP_SHOW_TO flags. */
STILLPOINT_API sp_code_status sp_code_register(const sp_code_info* code, const sp_rules* rules,
                                               unsigned visibility);
STILLPOINT_API sp_code_status sp_code_register_eh_frame(const sp_code_info* code,
                                                        const void* eh_frame, size_t size,
                                                        unsigned visibility);
STILLPOINT_API const char* sp_code_describe(sp_code_status status);
STILLPOINT_API bool sp_code_unregister(uintptr_t begin);
STILLPOINT_API bool sp_code_find(uintptr_t address, sp_code_info* code);

/* Transition records. Only as many registers as the CPU has are ever read. */

enum { SP_MANAGED_TO_NATIVE, SP_FROM_TRAMPOLINE, SP_DEBUGGER_INVOKE };

typedef struct sp_transition {
  struct sp_transition* previous;
  uintptr_t kind;
  uintptr_t holder;
  uintptr_t registers[SP_MAX_REGISTERS];
} sp_transition;

STILLPOINT_API sp_transition** sp_transition_slot(sp_thread* self);
/* Runs `body` under a record: a debugger's for `interrupted`, or if that is null the caller's. */
STILLPOINT_API void sp_transition_run(sp_thread* self, const sp_context* interrupted,
                                      sp_callback body, void* data);

/* Frames. One is valid until its walk moves on. */

typedef struct sp_frame sp_frame;

STILLPOINT_API sp_frame_kind sp_frame_kind_of(const sp_frame* frame);
STILLPOINT_API bool sp_frame_code(const sp_frame* frame, sp_code_info* code);
STILLPOINT_API uintptr_t sp_frame_ip(const sp_frame* frame);
STILLPOINT_API bool sp_frame_interrupted(const sp_frame* frame);
STILLPOINT_API uintptr_t sp_frame_instruction(const sp_frame* frame);
STILLPOINT_API uintptr_t sp_frame_sp(const sp_frame* frame);
STILLPOINT_API uintptr_t sp_frame_cfa(const sp_frame* frame);
STILLPOINT_API bool sp_frame_value(const sp_frame* frame, unsigned which, uintptr_t* value);
STILLPOINT_API uintptr_t* sp_frame_location(const sp_frame* frame, unsigned which);
STILLPOINT_API const sp_transition* sp_frame_transition(const sp_frame* frame);

/* Walks. `thread` is the one that the context belongs to, or null if it is not attached. */

typedef enum sp_walk_end {
  SP_WALK_NOT_ENDED,
  SP_WALK_OUTERMOST,
  SP_WALK_NO_RULES,
  SP_WALK_BAD_RULES,
  SP_WALK_UNREADABLE_STACK,
  SP_WALK_UNKNOWN_REGISTER,
  SP_WALK_NO_PROGRESS
} sp_walk_end;

/* The caller's. It must not move during a walk, and needs no cleaning up. */
typedef struct sp_walker {
  uint64_t opaque[5 * SP_MAX_REGISTERS] STILLPOINT_ALIGN_8;
} sp_walker;

STILLPOINT_API void sp_walker_from_context(sp_walker* walker, const sp_context* context,
                                           const sp_thread* thread);
/* From a signal handler's third argument. */
STILLPOINT_API void sp_walker_from_signal(sp_walker* walker, const void* system_context);
/* Null when there are no more frames. */
STILLPOINT_API const sp_frame* sp_walker_next(sp_walker* walker);
STILLPOINT_API sp_walk_end sp_walker_end(const sp_walker* walker);
/* Registers that no frame had saved have their locations in the walker. These pass on changes. */
STILLPOINT_API bool sp_walker_apply_to_stopped(const sp_walker* walker,
                                               const sp_stopped_thread* stopped);
STILLPOINT_API void sp_walker_apply_to_signal(const sp_walker* walker, void* system_context);

STILLPOINT_API sp_walk_end sp_walk_stack(bool (*visit)(const sp_frame* frame, void* data),
                                         void* data);
STILLPOINT_API const char* sp_walk_describe(sp_walk_end end);

STILLPOINT_API size_t sp_backtrace(uintptr_t* addresses, size_t capacity);
STILLPOINT_API size_t sp_backtrace_context(const sp_context* context, const sp_thread* thread,
                                           uintptr_t* addresses, size_t capacity);
STILLPOINT_API size_t sp_backtrace_signal(const void* system_context, uintptr_t* addresses,
                                          size_t capacity);

/* Faults */

typedef enum sp_fault_kind {
  SP_NULL_ACCESS,
  SP_DIVISION,
  SP_ILLEGAL_INSTRUCTION,
  SP_STACK_OVERFLOW
} sp_fault_kind;

/* It must not return. */
typedef void (*sp_fault_function)(sp_fault_kind kind, uintptr_t address, const sp_context* context);

STILLPOINT_API bool sp_fault_catch(sp_fault_function function);
STILLPOINT_API bool sp_fault_prepare_thread(void);
STILLPOINT_API bool sp_fault_offer(int signal_number, void* signal_info, void* system_context);

/* Exceptions */

typedef struct sp_landing_pads {
  uintptr_t clean_up;
  uintptr_t handler;
} sp_landing_pads;

/* The runtime sets the two functions. Landing pads receive this structure's address. */
typedef struct sp_exception {
  uintptr_t opaque[4];
  sp_landing_pads (*examine)(const sp_frame* frame, struct sp_exception* exception, bool is_search);
  void (*before_unwinding)(struct sp_exception* exception, const sp_frame* catcher);
} sp_exception;

/* The search alone, from where `walker` stands or if that is null from the caller. Returns the
 * handler and stores its frame's CFA, if `cfa` is not null. Zero if nothing would catch. */
STILLPOINT_API uintptr_t sp_exception_find_handler(sp_exception* exception, const sp_walker* walker,
                                                   uintptr_t* cfa);
/* Returns only if nothing catches it. */
STILLPOINT_API sp_walk_end sp_exception_throw(sp_exception* exception);
/* These two do not return. */
STILLPOINT_API void sp_exception_continue(sp_exception* exception);
STILLPOINT_API void sp_frame_resume_at(const sp_frame* frame, uintptr_t ip, uintptr_t argument);

/* Dumps */

typedef enum sp_dump_status {
  SP_DUMP_COMPLETE,
  SP_DUMP_TRUNCATED,
  SP_DUMP_FAILED,
  SP_DUMP_BUSY
} sp_dump_status;

STILLPOINT_API sp_dump_status sp_dump_to_buffer(char* buffer, size_t size);
STILLPOINT_API sp_dump_status sp_dump_to_descriptor(int descriptor);
STILLPOINT_API sp_dump_status sp_dump_to_file(const char* path);
STILLPOINT_API bool sp_dump_on_crash(const char* path);

#ifdef __cplusplus
}
#endif

#endif
