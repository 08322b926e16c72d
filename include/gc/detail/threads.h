/* Part of <gc/gc.h>: the lock, stacks, threads and fork. */

GC_BEGIN_C_

/* While the lock is held, no collection stops the world, marks or clears a link. */
GC_API void* GC_call_with_alloc_lock(GC_fn_type function, void* data) GC_ATTR_NONNULL(1);
#ifdef GC_THREADS
GC_API void GC_alloc_lock(void);
GC_API void GC_alloc_unlock(void);
#else
#define GC_alloc_lock() ((void)0)
#define GC_alloc_unlock() ((void)0)
#endif

/* A stack's bottom is the end where its oldest frame lies. */
struct GC_stack_base {
  void* mem_base;
};
typedef void* (*GC_stack_base_func)(struct GC_stack_base* bottom, void* data);

/* The bottom of the calling thread's stack, as the system knows it. */
GC_API int GC_get_stack_base(struct GC_stack_base* bottom) GC_ATTR_NONNULL(1);
/* Passes `function` a bottom just beneath its own frame. */
GC_API void* GC_call_with_stack_base(GC_stack_base_func function, void* data) GC_ATTR_NONNULL(1);
/* The bottom that the collector uses for this thread. Returns the thread's handle. */
GC_API void* GC_get_my_stackbottom(struct GC_stack_base* bottom) GC_ATTR_NONNULL(1);
/* For switching coroutines; hold the lock. A null handle is the calling thread. */
GC_API void GC_set_stackbottom(void* thread, const struct GC_stack_base* bottom) GC_ATTR_NONNULL(2);

/* Runs `function`, which must leave the heap alone. Collections neither interrupt it nor scan
 * its frames. GC_call_with_gc_active returns to the heap from inside; the two nest. */
GC_API void* GC_do_blocking(GC_fn_type function, void* data) GC_ATTR_NONNULL(1);
GC_API void* GC_call_with_gc_active(GC_fn_type function, void* data) GC_ATTR_NONNULL(1);

/* Lets helper threads mark, and so lets mark procedures run on them. */
GC_API void GC_start_mark_threads(void);

/* Before start-up. 1, the default: install fork handlers. 0: do not. -1: the program brackets
 * each fork with the three calls below. */
GC_API void GC_set_handle_fork(int mode);
GC_API void GC_atfork_prepare(void);
GC_API void GC_atfork_parent(void);
GC_API void GC_atfork_child(void);

#ifdef GC_THREADS

/* For threads that GC_pthread_create did not start. Registering twice gives GC_DUPLICATE. */
GC_API void GC_allow_register_threads(void);
GC_API int GC_register_my_thread(const struct GC_stack_base* bottom) GC_ATTR_NONNULL(1);
GC_API int GC_unregister_my_thread(void);
GC_API int GC_thread_is_registered(void);
GC_API void GC_register_altstack(void* stack, GC_word stack_bytes, void* altstack,
                                 GC_word altstack_bytes);

/* The first takes the lock and stops every other thread. The second undoes both. */
GC_API void GC_stop_world_external(void);
GC_API void GC_start_world_external(void);

/* The signals that a thread must leave unblocked. Choose them before start-up. */
GC_API void GC_set_suspend_signal(int signal_number);
GC_API int GC_get_suspend_signal(void);
GC_API void GC_set_thr_restart_signal(int signal_number);
GC_API int GC_get_thr_restart_signal(void);

/* Before start-up: how many threads mark, the collecting one included. 0 is automatic. */
GC_API void GC_set_markers_count(unsigned count);
/* How many helper threads mark. */
GC_API int GC_get_parallel(void);

/* Told, under the lock, of each thread that a collection stops or restarts. */
typedef void (*GC_on_thread_event_proc)(GC_EventType event, void* pthread_id);
GC_API void GC_set_on_thread_event(GC_on_thread_event_proc hook);
GC_API GC_on_thread_event_proc GC_get_on_thread_event(void);

/* May change a stopped thread's stack pointer before its stack is scanned. */
typedef void (*GC_sp_corrector_proc)(void** stack_pointer, void* pthread_id);
GC_API void GC_set_sp_corrector(GC_sp_corrector_proc hook);
GC_API GC_sp_corrector_proc GC_get_sp_corrector(void);

#endif

GC_END_C_

#ifdef _WIN32
#include "win32.h"
#endif

#include "../gc_pthread_redirects.h"
