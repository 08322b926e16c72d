// The search notes the first clean-up that it passes, so unwinding begins with a jump and not a
// second walk. Each clean-up then walks on from its own frame: no frame is visited more than twice,
// and with no clean-ups none more than once.
#include <stillpoint/exceptions.hpp>

#include "base/check.hpp"
#include "unwind/unwinder.hpp"

namespace stillpoint {
namespace {

// Whatever lies beyond was interrupted by a debugger, and expects to go on as if it had not been.
bool is_barrier(const Frame& frame) {
  return frame.transition() != nullptr &&
         frame.transition()->kind == TransitionKind::kDebuggerInvoke;
}

// A frame with no CFA could not be recognised again.
bool takes_part(const Frame& frame) { return frame.code() != nullptr && frame.cfa() != 0; }

// Keeps the frame that `examine` says catches. False once the search is over.
bool search_in(const Frame& frame, Exception& exception, std::optional<Catcher>& catcher,
               std::optional<Catcher>* first_clean_up = nullptr) {
  if (is_barrier(frame)) return false;
  if (!takes_part(frame)) return true;
  const LandingPads pads = exception.examine(frame, exception, DispatchPass::kSearch);
  if (pads.clean_up != 0 && first_clean_up != nullptr && !*first_clean_up) {
    *first_clean_up = {frame, pads.clean_up};
  }
  if (pads.handler != 0) catcher = {frame, pads.handler};
  return pads.handler == 0;
}

}  // namespace

SP_NOINLINE std::optional<Catcher> find_catcher(Exception& exception) {
  std::optional<Catcher> catcher;
  walk_from_caller([&](const Frame& frame) { return search_in(frame, exception, catcher); });
  return catcher;
}

std::optional<Catcher> find_catcher(Exception& exception, StackWalker walker) {
  std::optional<Catcher> catcher;
  while (walker.next() && search_in(walker.frame(), exception, catcher)) {
  }
  return catcher;
}

SP_NOINLINE WalkEnd throw_exception(Exception& exception) {
  std::optional<Catcher> catcher;
  std::optional<Catcher> clean_up;
  const WalkEnd end = walk_from_caller(
      [&](const Frame& frame) { return search_in(frame, exception, catcher, &clean_up); });

  exception.catcher_cfa = catcher ? catcher->frame.cfa() : 0;
  exception.handler = catcher ? catcher->handler : 0;
  if (exception.before_unwinding != nullptr) {
    exception.before_unwinding(exception, catcher ? &catcher->frame : nullptr);
  }
  if (!catcher) return end;
  const Catcher& first = clean_up ? *clean_up : *catcher;
  resume_at(first.frame, first.handler, address_of(&exception));
}

SP_NOINLINE SP_LEAVES_BY_UNWINDING void continue_unwinding(Exception& exception) {
  const WalkEnd end = walk_from_caller([&](const Frame& frame) {
    if (is_barrier(frame)) return false;
    if (!takes_part(frame)) return true;
    Address pad = exception.examine(frame, exception, DispatchPass::kCleanUp).clean_up;
    if (pad == 0 && frame.cfa() == exception.catcher_cfa) pad = exception.handler;
    if (pad != 0) resume_at(frame, pad, address_of(&exception));
    return true;
  });
  fail("the frame that catches exception ", &exception,
       " is gone; the walk ended with: ", name_of(end));
}

SP_LEAVES_BY_UNWINDING void resume_at(const Frame& frame, Address ip, Address argument) {
  Address values[cpu::kPreservedCount];
  const Address* sources[cpu::kPreservedCount];
  for (unsigned i = 0; i < cpu::kPreservedCount; ++i) {
    sources[i] = frame.location(cpu::kPreserved[i]);
    if (sources[i] != nullptr) continue;
    values[i] = frame.value(cpu::kPreserved[i]).value_or(0);
    sources[i] = &values[i];
  }
  Thread* self = Thread::current();
  void* no_chain = nullptr;
  cpu::stillpoint_resume(argument, sources, frame.sp(), ip,
                         self != nullptr ? self->transition_slot() : &no_chain,
                         frame.outer_transitions());
}

}  // namespace stillpoint
