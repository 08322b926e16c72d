// The calling thread's frames, as libgcc finds them.
#pragma once

#include <unwind.h>

#include "unwind/sighting.hpp"

namespace stillpoint::testing {

inline constexpr bool kSystemHidesInterruptedSp = true;

[[gnu::always_inline]] inline std::vector<Sighting> walk_by_system() {
  std::vector<Sighting> theirs;
  const auto note = [](_Unwind_Context* context, void* list) {
    int interrupted = 0;
    Sighting seen{_Unwind_GetIPInfo(context, &interrupted), 0, {}};
#ifdef __arm__
    seen.sp = _Unwind_GetGR(context, cpu::kStackPointer);
#else
    if (interrupted == 0) seen.sp = _Unwind_GetCFA(context);
#endif
    if (seen.ip == 0) return _URC_END_OF_STACK;
    for (const unsigned number : kGeneralPreserved) {
      seen.registers.push_back(_Unwind_GetGR(context, static_cast<int>(number)));
    }
    static_cast<std::vector<Sighting>*>(list)->push_back(seen);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(note, &theirs);
  return theirs;
}

}  // namespace stillpoint::testing
