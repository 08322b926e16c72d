// musl's longjmp runs no cleanup handler, so it is wrapped. Both libraries have this file, because
// only one that the program links directly comes before libc. The three are one function in musl:
// sigsetjmp restores the mask as it returns.

#include "os/linux/musl/frame_guards.hpp"

extern "C" {
STILLPOINT_API void longjmp(jmp_buf target, int value) { stillpoint_long_jump(target, value); }
STILLPOINT_API void _longjmp(jmp_buf target, int value) { stillpoint_long_jump(target, value); }
STILLPOINT_API void siglongjmp(sigjmp_buf target, int value) {
  stillpoint_long_jump(target, value);
}
}
