/* Marks the names that libstillpoint exports. */
#ifndef STILLPOINT_EXPORT_H
#define STILLPOINT_EXPORT_H

#define STILLPOINT_API __attribute__((visibility("default")))

/* For 64-bit words that the library may use atomically. 32-bit x86 would align them to four. */
#ifdef __i386__
#define STILLPOINT_ALIGN_8 __attribute__((aligned(8)))
#else
#define STILLPOINT_ALIGN_8
#endif

#endif
