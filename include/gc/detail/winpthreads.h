/* Part of <gc/gc_pthread_redirects.h>: the wrappers for winpthreads. */

#include <pthread.h>

static __inline int GC_pthread_create_plainly_(GC_word* thread, const void* attributes,
                                               void* (*start)(void*), void* argument) {
  return pthread_create((pthread_t*)thread, (const pthread_attr_t*)attributes, start, argument);
}

/* The new thread is registered, and its argument kept alive, before `start` runs. */
static __inline int GC_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                      void* (*start)(void*), void* argument) {
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes) pthread_attr_getdetachstate(attributes, &state);
  return GC_pthread_launch_(GC_pthread_create_plainly_, (GC_word*)thread, attributes,
                            state == PTHREAD_CREATE_JOINABLE, start, argument);
}

static __inline int GC_pthread_join(pthread_t thread, void** result) {
  const int error = pthread_join(thread, result);
  if (error == 0) GC_pthread_forget_(thread);
  return error;
}

static __inline int GC_pthread_detach(pthread_t thread) {
  const int error = pthread_detach(thread);
  if (error == 0) GC_pthread_forget_(thread);
  return error;
}

static __inline int GC_pthread_cancel(pthread_t thread) { return pthread_cancel(thread); }

static __inline void GC_pthread_exit(void* result) {
  GC_pthread_keep_(pthread_self(), result);
  pthread_exit(result);
}

#define GC_NO_DLOPEN
#define GC_NO_PTHREAD_SIGMASK
