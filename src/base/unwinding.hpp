#pragma once

// For a function that never returns, but whose caller may run again after an unwinding. On 32-bit
// ARM, GCC saves no registers in one that it can also prove not to throw, as it can of any that is
// compiled without exceptions. This keeps it from looking.
#if defined(__GNUC__) && !defined(__clang__)
#define SP_LEAVES_BY_UNWINDING __attribute__((noipa))
#else
#define SP_LEAVES_BY_UNWINDING
#endif
