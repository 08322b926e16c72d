/* Linkage, attributes and the choice of thread support, shared by all of the headers.
 * GC_BUILD is defined only while the collector itself is compiled. */
#ifndef GC_CONFIG_MACROS_H
#define GC_CONFIG_MACROS_H

#include <stddef.h>

/* Older spellings of GC_THREADS and GC_USE_LD_WRAP. */
#if !defined(GC_THREADS) && (defined(GC_LINUX_THREADS) || defined(LINUX_THREADS))
#define GC_THREADS
#endif
#if !defined(GC_USE_LD_WRAP) && defined(USE_LD_WRAP)
#define GC_USE_LD_WRAP
#endif

#if !defined(GC_THREADS) && \
    (defined(GC_WIN32_THREADS) || defined(GC_WIN32_PTHREADS) || defined(WIN32_THREADS))
#define GC_THREADS
#endif

#if defined(GC_THREADS) && defined(_WIN32) && !defined(GC_WIN32_THREADS)
#define GC_WIN32_THREADS
#endif
#if defined(GC_THREADS) && !defined(GC_PTHREADS) && (!defined(_WIN32) || defined(GC_WIN32_PTHREADS))
#define GC_PTHREADS
#endif

#ifdef __GNUC__
#define GC_GNUC_PREREQ(major, minor) \
  (__GNUC__ > (major) || (__GNUC__ == (major) && __GNUC_MINOR__ >= (minor)))
#define GC_ATTRIBUTE_(list) __attribute__(list)
#else
#define GC_GNUC_PREREQ(major, minor) 0
#define GC_ATTRIBUTE_(list)
#endif

/* Promises made to callers. The collector must not be optimised on the strength of them. */
#ifdef GC_BUILD
#define GC_CALLER_ATTRIBUTE_(list)
#else
#define GC_CALLER_ATTRIBUTE_(list) GC_ATTRIBUTE_(list)
#endif

/* MinGW links to gc.dll with or without GC_DLL. Other compilers need it to reach a variable. */
#if !defined(GC_DLL) && !defined(GC_NOT_DLL) && defined(_DLL) && !defined(__GNUC__)
#define GC_DLL
#endif

#ifndef GC_API
#ifndef _WIN32
#define GC_API extern GC_ATTRIBUTE_((__visibility__("default")))
#elif defined(GC_BUILD)
#define GC_API extern __declspec(dllexport)
#elif defined(GC_DLL)
#define GC_API extern __declspec(dllimport)
#else
#define GC_API extern
#endif
#endif

/* Calling conventions, for clients that spell them out. Both are the platform's default. */
#ifndef GC_CALL
#define GC_CALL
#endif
#ifndef GC_CALLBACK
#define GC_CALLBACK GC_CALL
#endif

/* Define GC_OOM_FUNC_RETURNS_ALIAS if your out-of-memory hook hands back memory still in use. */
#if !defined(GC_ATTR_MALLOC) && defined(GC_OOM_FUNC_RETURNS_ALIAS)
#define GC_ATTR_MALLOC
#elif !defined(GC_ATTR_MALLOC)
#define GC_ATTR_MALLOC GC_CALLER_ATTRIBUTE_((__malloc__))
#endif
#ifndef GC_ATTR_ALLOC_SIZE
#define GC_ATTR_ALLOC_SIZE(position) GC_CALLER_ATTRIBUTE_((__alloc_size__(position)))
#endif
#ifndef GC_ATTR_CALLOC_SIZE
#define GC_ATTR_CALLOC_SIZE(count, size) GC_CALLER_ATTRIBUTE_((__alloc_size__(count, size)))
#endif
#ifndef GC_ATTR_NONNULL
#define GC_ATTR_NONNULL(position) GC_CALLER_ATTRIBUTE_((__nonnull__(position)))
#endif
#ifndef GC_ATTR_CONST
#define GC_ATTR_CONST GC_CALLER_ATTRIBUTE_((__const__))
#endif
#ifndef GC_ATTR_DEPRECATED
#define GC_ATTR_DEPRECATED GC_CALLER_ATTRIBUTE_((__deprecated__))
#endif

/* A function that returns a fresh object whose size is its first argument. */
#define GC_ALLOCATOR_API_ GC_API GC_ATTR_MALLOC GC_ATTR_ALLOC_SIZE(1)
/* A name kept for old programs. */
#define GC_LEGACY_API_ GC_API GC_ATTR_DEPRECATED

#ifdef __cplusplus
#define GC_BEGIN_C_ extern "C" {
#define GC_END_C_ }
#ifndef GC_NOEXCEPT
#define GC_NOEXCEPT noexcept
#endif
#else
#define GC_BEGIN_C_
#define GC_END_C_
#endif

#endif
