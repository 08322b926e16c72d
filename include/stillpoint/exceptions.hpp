// Exceptions for generated code, in two passes: find a handler, then unwind to it.
//
// Only registered code takes part. Native frames in between are discarded, as by longjmp.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/unwind.hpp>

#include <cstdint>
#include <optional>

namespace stillpoint {

// Where a frame wants control. A landing pad is entered with the frame's stack pointer and
// callee-saved registers, and with the Exception's address as a call's first argument.
struct LandingPads {
  // The innermost clean-up that must run before the exception is caught here or leaves the frame.
  // It ends by calling continue_unwinding() from an address that it does not itself cover.
  Address clean_up = 0;
  // Where this frame catches it. Asked for only in the search.
  Address handler = 0;
};

enum class DispatchPass : std::uint8_t { kSearch, kCleanUp };

// The runtime embeds one in its own exception object, which must outlive the frames unwound.
struct Exception {
  // Says what a frame of registered code does about this exception. It changes nothing.
  LandingPads (*examine)(const Frame& frame, Exception& exception, DispatchPass pass) = nullptr;
  // For a debugger, and optional: runs between the passes, while every frame is intact. `catcher`
  // is null if nothing catches.
  void (*before_unwinding)(Exception& exception, const Frame* catcher) = nullptr;

  // What throw_exception found.
  Address catcher_cfa = 0;
  Address handler = 0;
};

struct Catcher {
  Frame frame;
  Address handler;
};

// "Would this be caught?": the search alone, on the calling thread or wherever `walker` leads.
STILLPOINT_API std::optional<Catcher> find_catcher(Exception& exception);
STILLPOINT_API std::optional<Catcher> find_catcher(Exception& exception, StackWalker walker);

// Returns only if nothing catches it, with no clean-up run. The result is why the search ended:
// kNone if it met a debugger's transition.
[[nodiscard]] STILLPOINT_API WalkEnd throw_exception(Exception& exception);

// Goes on to the next clean-up, or to the handler.
[[noreturn]] STILLPOINT_API void continue_unwinding(Exception& exception);

// Discards everything newer than `frame`, a frame of the calling thread, and the transition
// records down to and including its own. Then jumps to `ip` as to a landing pad.
[[noreturn]] STILLPOINT_API void resume_at(const Frame& frame, Address ip, Address argument);

}  // namespace stillpoint
