// The calling thread's frames, as Windows x64 finds them.
#pragma once

#include <stillpoint/context.hpp>

#include "os/windows/win32.hpp"
#include "unwind/sighting.hpp"

namespace stillpoint::testing {

inline constexpr bool kSystemHidesInterruptedSp = false;

// False at the outermost frame.
inline bool step_by_system(CONTEXT& context) {
  DWORD64 base = 0;
  if (RUNTIME_FUNCTION* entry = RtlLookupFunctionEntry(context.Rip, &base, nullptr)) {
    void* handler_data = nullptr;
    DWORD64 frame = 0;
    RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, entry, &context, &handler_data, &frame,
                     nullptr);
  } else {
    context.Rip = *pointer_to<DWORD64>(context.Rsp);
    context.Rsp += sizeof context.Rip;
  }
  return context.Rip != 0;
}

[[gnu::always_inline]] inline std::vector<Sighting> walk_by_system() {
  std::vector<Sighting> frames;
  CONTEXT machine;
  RtlCaptureContext(&machine);
  do {
    const Context context = Context::from_signal(&machine);
    frames.push_back({context.ip(), context.sp(), {}});
    for (const unsigned number : kGeneralPreserved) {
      frames.back().registers.push_back(context.get(number));
    }
  } while (step_by_system(machine));
  return frames;
}

}  // namespace stillpoint::testing
