/* What the code asks of a compiler beyond the language, as GCC and Clang spell it and as MSVC does.
 * The attributes in double brackets are for C++ only. */
#ifndef STILLPOINT_COMPILER_H
#define STILLPOINT_COMPILER_H

#ifdef __GNUC__

#define SP_NOINLINE [[gnu::noinline]]
#define SP_ALWAYS_INLINE [[gnu::always_inline]]
#define SP_FLATTEN [[gnu::flatten]]
#define SP_COLD [[gnu::cold]]
#define SP_NO_SANITIZE(...) __attribute__((no_sanitize(__VA_ARGS__)))

#define SP_EXPECT(value, likely_value) __builtin_expect(value, likely_value)
#define SP_UNREACHABLE() __builtin_unreachable()
#define SP_PREFETCH(address) __builtin_prefetch(address)
#ifdef __x86_64__ /* Every such CPU does this or ignores it, but baseline flags do not emit it. */
#define SP_PREFETCH_FOR_WRITE(address) __asm__("prefetchw (%0)" : : "r"(address))
#else
#define SP_PREFETCH_FOR_WRITE(address) __builtin_prefetch(address, 1)
#endif
/* The function that says it keeps every callee-saved register in its frame. */
#define SP_SAVE_REGISTERS() __builtin_unwind_init()
/* After a declaration: assembly defines the function, under this C name. */
#if defined(_WIN32) && !defined(_WIN64)
#define SP_ASSEMBLY_NAME(name) __asm__("_" #name)
#else
#define SP_ASSEMBLY_NAME(name) __asm__(#name)
#endif
/* An address in the frame of the function that says it. */
#define SP_FRAME_ADDRESS() __builtin_frame_address(0)
/* The optimiser forgets how the variable got its value. */
#define SP_OPAQUE(variable) __asm__("" : "+r"(variable))
/* The value exists at this point, and so does whatever has been stored through it. */
#define SP_KEEP(value) __asm__ __volatile__("" : : "r"(value) : "memory")

#else

#include <intrin.h>

#define SP_NOINLINE [[msvc::noinline]]
#define SP_ALWAYS_INLINE [[msvc::forceinline]]
#define SP_FLATTEN [[msvc::flatten]]
#define SP_COLD
#define SP_NO_SANITIZE(...) __declspec(no_sanitize_address)

#define SP_EXPECT(value, likely_value) (value)
#define SP_UNREACHABLE() __assume(0)
#define SP_PREFETCH(address) _mm_prefetch((const char*)(address), _MM_HINT_T0)
#define SP_PREFETCH_FOR_WRITE(address) SP_PREFETCH(address)
#define SP_SAVE_REGISTERS() ((void)0)
#define SP_ASSEMBLY_NAME(name)
#define SP_FRAME_ADDRESS() _AddressOfReturnAddress()
#define SP_OPAQUE(variable) ((void)0)
#define SP_KEEP(value)                                    \
  do {                                                    \
    const void* volatile sp_kept_ = (const void*)(value); \
    (void)sp_kept_;                                       \
    _ReadWriteBarrier();                                  \
  } while (0)

#endif

/* For a function that never returns, but whose callers may run again after an unwinding. On 32-bit
 * ARM, GCC saves no registers in one that it can also prove not to throw, as it can of any that is
 * compiled without exceptions. This keeps it from looking. */
#if defined(__arm__) && !defined(__clang__)
#define SP_LEAVES_BY_UNWINDING __attribute__((noipa))
#else
#define SP_LEAVES_BY_UNWINDING
#endif

#endif
