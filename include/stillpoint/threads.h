/* The thread layer for C and other languages. Each function does what its C++ counterpart in
 * thread.hpp, stop.hpp, fiber.hpp, context.hpp or event_log.hpp says. docs/threads.md is the
 * manual. Callbacks receive `data` as their last argument. */
#ifndef STILLPOINT_THREADS_H
#define STILLPOINT_THREADS_H

#include <stillpoint/export.h>
#include <stillpoint/thread_attributes.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sp_range {
  uintptr_t begin;
  uintptr_t end;
} sp_range;

typedef void (*sp_callback)(void* data);

/* Registers, by DWARF number. Numbers that the CPU lacks read as zero. */

typedef struct sp_context sp_context;

STILLPOINT_API uintptr_t sp_context_get(const sp_context* context, unsigned dwarf_number);
STILLPOINT_API uintptr_t sp_context_ip(const sp_context* context);
STILLPOINT_API uintptr_t sp_context_sp(const sp_context* context);
STILLPOINT_API uintptr_t sp_context_fp(const sp_context* context);
STILLPOINT_API sp_range sp_context_vector_state(const sp_context* context);
STILLPOINT_API bool sp_context_interrupted(const sp_context* context);

/* Threads */

typedef struct sp_thread sp_thread;

/* Stays safe to use after its thread has detached. All zero names no thread. */
typedef struct sp_thread_ref {
  sp_thread* thread;
  uint64_t serial;
} sp_thread_ref;

typedef enum sp_stop_mode { SP_PREEMPTIVE, SP_COOPERATIVE, SP_HYBRID } sp_stop_mode;

STILLPOINT_API sp_thread* sp_thread_current(void);
STILLPOINT_API sp_thread* sp_thread_attach(void);
STILLPOINT_API void sp_thread_detach(void);
STILLPOINT_API unsigned sp_thread_discover(void);
STILLPOINT_API bool sp_thread_discover_at_every_stop(void);

STILLPOINT_API int sp_thread_create(uintptr_t* handle, const void* attributes,
                                    void* (*start)(void*), void* argument);
STILLPOINT_API int sp_thread_join(uintptr_t handle, void** exit_value);
STILLPOINT_API int sp_thread_disown(uintptr_t handle);
STILLPOINT_API void sp_thread_exit(void* exit_value);

STILLPOINT_API sp_thread_ref sp_thread_reference(sp_thread* thread);
STILLPOINT_API bool sp_thread_alive(sp_thread_ref thread);
STILLPOINT_API sp_thread_ref sp_thread_find_by_id(uint32_t id);
STILLPOINT_API sp_thread_ref sp_thread_find_by_native_id(uint64_t id);
STILLPOINT_API sp_thread_ref sp_thread_find_by_handle(uintptr_t handle);
STILLPOINT_API void sp_thread_list(void (*visit)(sp_thread* thread, void* data), void* data);

STILLPOINT_API uint32_t sp_thread_id(const sp_thread* thread);
STILLPOINT_API uint64_t sp_thread_native_id(const sp_thread* thread);
STILLPOINT_API uintptr_t sp_thread_native_handle(const sp_thread* thread);
STILLPOINT_API bool sp_thread_is_main(const sp_thread* thread);
STILLPOINT_API const char* sp_thread_state(const sp_thread* thread);
/* Copies as much as fits, with a terminating zero. 64 bytes always suffice. */
STILLPOINT_API void sp_thread_name(const sp_thread* thread, char* buffer, size_t size);
STILLPOINT_API void sp_thread_set_name(sp_thread* thread, const char* name);
STILLPOINT_API void* sp_thread_data(const sp_thread* thread);
STILLPOINT_API void sp_thread_set_data(sp_thread* thread, void* data);
STILLPOINT_API sp_range sp_thread_stack(const sp_thread* thread);
STILLPOINT_API void sp_thread_set_stack_base(sp_thread* thread, uintptr_t base);
STILLPOINT_API void sp_thread_set_alternate_stack(sp_thread* thread, sp_range stack);
STILLPOINT_API void sp_thread_set_stop_mode(sp_thread* thread, sp_stop_mode mode);

/* For the thread itself. Generated code may test `*word == SP_POLL_REQUESTED` before it calls. */
enum { SP_POLL_REQUESTED = 1 };
STILLPOINT_API const volatile uint32_t* sp_thread_poll_word(const sp_thread* self);
STILLPOINT_API void sp_thread_poll(sp_thread* self);
STILLPOINT_API void sp_thread_enter_critical(sp_thread* self);
STILLPOINT_API void sp_thread_leave_critical(sp_thread* self);

STILLPOINT_API void sp_run_blocking(sp_callback body, void* data);
STILLPOINT_API void sp_run_active(sp_callback body, void* data);
STILLPOINT_API void sp_with_saved_context(sp_callback body, void* data);

/* The fields of RuntimeHooks and SuspensionCallbacks. Set them before a second thread attaches. */
typedef struct sp_thread_hooks {
  void (*on_detach)(sp_thread* thread);
  void (*on_lost)(sp_thread* thread);
  void (*on_suspend)(sp_thread* thread, const sp_context* context);
  void (*on_resume)(sp_thread* thread);
  void (*before_fork)(void);
  void (*after_fork_in_parent)(void);
  void (*after_fork_in_child)(void);
} sp_thread_hooks;
STILLPOINT_API void sp_thread_set_hooks(const sp_thread_hooks* hooks);

/* Fibers. The structure is the caller's, and must not move while it is registered. */

typedef struct sp_fiber {
  uintptr_t opaque[4];
} sp_fiber;

STILLPOINT_API bool sp_fiber_register(sp_fiber* fiber, sp_range stack);
STILLPOINT_API void sp_fiber_unregister(sp_fiber* fiber);
STILLPOINT_API sp_fiber* sp_thread_own_fiber(sp_thread* thread);
STILLPOINT_API void sp_fiber_park(sp_fiber* fiber, sp_callback switch_away, void* data);
STILLPOINT_API void sp_fiber_set_parked_at(sp_fiber* fiber, uintptr_t sp);
STILLPOINT_API sp_range sp_find_stack(uintptr_t address);

/* Stopping. A patience of zero nanoseconds means the default. */

typedef struct sp_stopped_thread sp_stopped_thread;
typedef void (*sp_stopped_visitor)(const sp_stopped_thread* stopped, void* data);

typedef struct sp_root_visitor {
  void (*visit)(sp_range words, void* data);
  sp_range (*enclosing_block)(uintptr_t sp, void* data); /* May be null. */
  void* data;
} sp_root_visitor;

STILLPOINT_API sp_thread* sp_stopped_thread_of(const sp_stopped_thread* stopped);
STILLPOINT_API const sp_context* sp_stopped_context(const sp_stopped_thread* stopped);
STILLPOINT_API bool sp_stopped_set_register(const sp_stopped_thread* stopped, unsigned dwarf_number,
                                            uintptr_t value);
STILLPOINT_API void sp_stopped_visit_roots(const sp_stopped_thread* stopped,
                                           const sp_root_visitor* visitor);

typedef struct sp_world {
  uint64_t opaque[40] STILLPOINT_ALIGN_8;
} sp_world;

/* After a success the same thread calls sp_world_resume. After a failure nothing is stopped. */
STILLPOINT_API bool sp_world_stop(sp_world* world, uint64_t patience_ns);
STILLPOINT_API void sp_world_resume(sp_world* world);
STILLPOINT_API const char* sp_world_failure(const sp_world* world);
STILLPOINT_API void sp_world_inspect(const sp_world* world, sp_stopped_visitor visit, void* data);
STILLPOINT_API void sp_world_visit_roots(const sp_world* world, const sp_root_visitor* visitor);

typedef enum sp_stop_result { SP_DONE, SP_GONE, SP_STALLED, SP_REFUSED } sp_stop_result;

STILLPOINT_API sp_stop_result sp_thread_handshake(sp_thread_ref thread, uint64_t patience_ns,
                                                  sp_stopped_visitor visit, void* data);
STILLPOINT_API unsigned sp_thread_handshake_all(uint64_t patience_ns, sp_stopped_visitor visit,
                                                void* data);
STILLPOINT_API sp_stop_result sp_thread_suspend(sp_thread_ref thread, uint64_t patience_ns);
STILLPOINT_API sp_stop_result sp_thread_resume(sp_thread_ref thread);
STILLPOINT_API unsigned sp_thread_suspend_count(sp_thread_ref thread);

STILLPOINT_API bool sp_add_critical_code(sp_range code);
STILLPOINT_API void sp_remove_critical_code(sp_range code);
STILLPOINT_API int sp_stop_signal(void);
STILLPOINT_API bool sp_set_stop_signal(int signal_number);
STILLPOINT_API void sp_stop_on_alternate_stacks(void);

/* Modules */

typedef struct sp_pinned_modules sp_pinned_modules;

STILLPOINT_API void sp_with_pinned_modules(void (*body)(const sp_pinned_modules* pinned,
                                                        void* data),
                                           void* data);
STILLPOINT_API void sp_for_each_data_segment(const sp_pinned_modules* pinned,
                                             void (*visit)(const char* module_path, sp_range range,
                                                           void* data),
                                             void* data);

/* The event log */

enum { SP_EVENT_SUSPEND = 1, SP_EVENT_RESUME, SP_EVENT_RETRY, SP_EVENT_STALL };

typedef struct sp_event {
  uint64_t sequence;
  uint64_t time_ns;
  uint64_t address;
  uint32_t thread_id;
  uint32_t kind;
} sp_event;

STILLPOINT_API size_t sp_events_read(sp_event* events, size_t capacity, uint64_t after);

#ifdef __cplusplus
}
#endif

#endif
