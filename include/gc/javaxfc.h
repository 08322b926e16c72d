/* Two things that a Java runtime needs: finalizers at exit, and pausing one thread. */
#ifndef GC_JAVAXFC_H
#define GC_JAVAXFC_H

#include "gc.h"

GC_BEGIN_C_

/* Runs every registered finalizer, even of live objects, until none is left. */
GC_API void GC_finalize_all(void);

#ifdef GC_THREADS
#ifndef GC_SUSPEND_THREAD_ID
#define GC_SUSPEND_THREAD_ID void*
#endif
/* These do not nest, and they ignore a thread that is not registered. */
GC_API void GC_suspend_thread(GC_SUSPEND_THREAD_ID thread);
GC_API void GC_resume_thread(GC_SUSPEND_THREAD_ID thread);
GC_API int GC_is_thread_suspended(GC_SUSPEND_THREAD_ID thread);
#endif

GC_END_C_

#endif
