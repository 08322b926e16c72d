/* Windows only: native thread-local variables, for any compiler and from any module.
 *
 * No compiler imports one from a DLL, and g++ emulates them with a call and an allocation. The
 * loader copies each module's .tls section for every thread all the same. A variable in that
 * section is only the pattern, and the thread's own lies as far into the copy. */
#ifndef STILLPOINT_THREAD_STORAGE_H
#define STILLPOINT_THREAD_STORAGE_H

#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

struct stillpoint_thread_variable {
  const unsigned long* module_index;
  const void* section;
  const void* pattern;
};

/* The calling thread's copies of the sections, by module. */
static __inline char** stillpoint_thread_sections(void) {
#if defined(_MSC_VER) && defined(_WIN64)
  return (char**)__readgsqword(0x58);
#elif defined(_MSC_VER)
  return (char**)__readfsdword(0x2c);
#else
  char** sections; /* Read afresh each time, since a fiber may move to another thread. */
#ifdef _WIN64
  __asm__ __volatile__("movq %%gs:0x58, %0" : "=r"(sections));
#else
  __asm__ __volatile__("movl %%fs:0x2c, %0" : "=r"(sections));
#endif
  return sections;
#endif
}

static __inline void* stillpoint_own_copy(struct stillpoint_thread_variable variable) {
  return stillpoint_thread_sections()[*variable.module_index] +
         ((uintptr_t)variable.pattern - (uintptr_t)variable.section);
}

#endif
