/* Sends a program's thread calls through the collector. <gc/gc.h> includes this.
 *
 * Define GC_NO_THREAD_REDIRECTS to get the declarations alone. To redirect later, undefine it,
 * define GC_PTHREAD_REDIRECTS_ONLY and include this header again. */
#if defined(GC_H) && defined(GC_PTHREADS)

#ifndef GC_PTHREAD_REDIRECTS_H
#define GC_PTHREAD_REDIRECTS_H

#ifdef _WIN32
#include "detail/winpthreads.h"
#else

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

/* The collector itself takes a thread as a void*, which is passed in the same way. */
#if !defined(GC_SUSPEND_THREAD_ID) && !defined(GC_BUILD)
#define GC_SUSPEND_THREAD_ID pthread_t
#endif

GC_BEGIN_C_

/* The new thread is registered, and its argument kept alive, before `start` runs. */
GC_API int GC_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                             void* (*start)(void*), void* argument);
GC_API int GC_pthread_join(pthread_t thread, void** result);
GC_API int GC_pthread_detach(pthread_t thread);
GC_API int GC_pthread_cancel(pthread_t thread);
GC_API void GC_pthread_exit(void* result) GC_ATTRIBUTE_((__noreturn__));
GC_API void* GC_dlopen(const char* path, int mode);
/* Never blocks the signal that stops threads. Strict ISO C has no signal sets. */
#ifdef SIG_BLOCK
GC_API int GC_pthread_sigmask(int how, const sigset_t* set, sigset_t* previous);
#endif

GC_END_C_

#endif
#endif

#if !defined(GC_BUILD) && !defined(GC_NO_THREAD_REDIRECTS) && !defined(GC_USE_LD_WRAP)
#define pthread_create GC_pthread_create
#define pthread_detach GC_pthread_detach
#define pthread_exit GC_pthread_exit
#define pthread_join GC_pthread_join
#ifndef GC_NO_PTHREAD_CANCEL
#define pthread_cancel GC_pthread_cancel
#endif
#ifndef GC_NO_PTHREAD_SIGMASK
#define pthread_sigmask GC_pthread_sigmask
#endif
#ifndef GC_NO_DLOPEN
#define dlopen GC_dlopen
#endif
#endif

#endif
