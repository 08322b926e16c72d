/* Part of <gc/gc.h>: threads on Windows.
 *
 * Define GC_NO_THREAD_REDIRECTS to get the declarations alone, GC_NO_THREAD_DECLS to leave those
 * out, or GC_DONT_INCLUDE_WINDOWS_H to have them without <windows.h>. */

GC_BEGIN_C_
/* Ends the helper threads and gives free memory back. Unloading the DLL gives back the rest. */
GC_API void GC_win32_free_heap(void);
GC_END_C_

#ifdef GC_WIN32_THREADS

GC_BEGIN_C_

/* From now on every thread of the process counts as registered, whoever created it. */
GC_API void GC_use_threads_discovery(void);
#define GC_use_DllMain GC_use_threads_discovery

/* For the winpthreads wrappers, which are inline so that gc.dll needs no such library. */
typedef int (*GC_pthread_creator_)(GC_word* thread, const void* attributes, void* (*start)(void*),
                                   void* argument);
GC_API int GC_pthread_launch_(GC_pthread_creator_ create, GC_word* thread, const void* attributes,
                              int is_joinable, void* (*start)(void*), void* argument);
GC_API void GC_pthread_keep_(GC_word thread, void* exit_value);
GC_API void GC_pthread_forget_(GC_word thread);

GC_END_C_

/* Beside winpthreads, only for a program that has included <windows.h> itself. */
#if !defined(GC_PTHREADS) || defined(_WINDOWS_)

#ifndef GC_NO_THREAD_DECLS
#include <process.h>
#include <stdint.h>
#if !defined(GC_DONT_INCLUDE_WINDOWS_H) && !defined(GC_BUILD)
#include <windows.h>
#endif

GC_BEGIN_C_

typedef uintptr_t GC_uintptr_t;
#define GC_WIN32_SIZE_T GC_word
struct _SECURITY_ATTRIBUTES;
struct HINSTANCE__;

/* The new thread is registered, and its argument kept alive, before `start` runs. */
GC_API void* __stdcall GC_CreateThread(struct _SECURITY_ATTRIBUTES* security,
                                       GC_WIN32_SIZE_T stack_bytes,
                                       unsigned long(__stdcall* start)(void*), void* argument,
                                       unsigned long flags, unsigned long* id);
GC_API GC_uintptr_t GC_beginthreadex(void* security, unsigned stack_bytes,
                                     unsigned(__stdcall* start)(void*), void* argument,
                                     unsigned flags, unsigned* id);
GC_API __declspec(noreturn) void __stdcall GC_ExitThread(unsigned long exit_code);
GC_API void GC_endthreadex(unsigned exit_code);

/* For a DLL that links the collector in and calls this from its own DllMain. It need not. */
GC_API int __stdcall GC_DllMain(struct HINSTANCE__* module, unsigned long reason, void* reserved);

GC_END_C_
#endif

#if !defined(GC_BUILD) && !defined(GC_NO_THREAD_REDIRECTS)
#define CreateThread GC_CreateThread
#define ExitThread GC_ExitThread
#undef _beginthreadex
#define _beginthreadex GC_beginthreadex
#undef _endthreadex
#define _endthreadex GC_endthreadex
#endif

/* Makes the program's definition one of GC_WinMain, after a WinMain that starts the collector. */
#ifdef GC_WINMAIN_REDIRECT
#define WinMain(instance, previous, command_line, show)                                    \
  GC_WinMain(instance, previous, command_line, show);                                      \
  int WINAPI(WinMain)(HINSTANCE GC_instance, HINSTANCE GC_previous, LPSTR GC_command_line, \
                      int GC_show) {                                                       \
    GC_INIT();                                                                             \
    return GC_WinMain(GC_instance, GC_previous, GC_command_line, GC_show);                 \
  }                                                                                        \
  int WINAPI GC_WinMain(instance, previous, command_line, show)
#endif

#endif
#endif
