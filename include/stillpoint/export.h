/* Marks the names that libstillpoint exports. */
#ifndef STILLPOINT_EXPORT_H
#define STILLPOINT_EXPORT_H

#include <stillpoint/compiler.h>

#ifndef _WIN32
#define STILLPOINT_API __attribute__((visibility("default")))
#elif defined(STILLPOINT_BUILD)
#define STILLPOINT_API __declspec(dllexport)
#else
#define STILLPOINT_API /* All are functions, so one spelling suits the DLL and the archive. */
#endif

/* For 64-bit words that the library may use atomically. 32-bit x86 would align them to four. */
#ifdef __i386__
#define STILLPOINT_ALIGN_8 __attribute__((aligned(8)))
#else
#define STILLPOINT_ALIGN_8
#endif

/* For a variable of the library itself, so that its users need no indirection. */
#ifndef _WIN32
#define STILLPOINT_HIDDEN [[gnu::visibility("hidden")]]
#else
#define STILLPOINT_HIDDEN
#endif

#endif
