#include <stillpoint/unwind.h>
#include <stillpoint/exceptions.hpp>
#include <stillpoint/faults.hpp>

#include <atomic>

#include "base/c_bridge.hpp"
#include "unwind/c_walker.hpp"

using namespace stillpoint;

namespace {

static_assert(SP_STACK_OVERFLOW == static_cast<int>(FaultKind::kStackOverflow));

constinit std::atomic<sp_fault_function> c_fault_function{nullptr};

void call_fault_function(const Fault& fault) {
  c_fault_function.load()(static_cast<sp_fault_kind>(fault.kind), fault.address,
                          reinterpret_cast<const sp_context*>(&fault.context));
}

LandingPads call_examine(const Frame& frame, Exception& header, DispatchPass pass) {
  auto& exception = unwrap<sp_exception>(&header);
  const sp_landing_pads pads =
      exception.examine(to_c(&frame), &exception, pass == DispatchPass::kSearch);
  return {pads.clean_up, pads.handler};
}

void call_before_unwinding(Exception& header, const Frame* catcher) {
  auto& exception = unwrap<sp_exception>(&header);
  if (exception.before_unwinding != nullptr) exception.before_unwinding(&exception, to_c(catcher));
}

// Leaves the rest alone, since a clean-up may search with an exception that is in flight.
Exception& header_of(sp_exception* exception) {
  static_assert(sizeof(Exception) <= sizeof exception->opaque);
  Exception& header = unwrap<Exception>(exception);
  header.examine = call_examine;
  header.before_unwinding = call_before_unwinding;
  return header;
}

}  // namespace

bool sp_fault_catch(sp_fault_function function) {
  if (function == nullptr) return false;
  c_fault_function = function;
  return catch_faults(call_fault_function);
}
bool sp_fault_prepare_thread() { return prepare_thread_for_faults(); }
bool sp_fault_offer(int signal_number, void* signal_info, void* system_context) {
  return offer_fault(signal_number, signal_info, system_context);
}

uintptr_t sp_exception_find_handler(sp_exception* exception, const sp_walker* walker,
                                    uintptr_t* cfa) {
  Exception& header = header_of(exception);
  const std::optional catcher = walker != nullptr
                                    ? find_catcher(header, unwrap<CWalker>(walker).walker)
                                    : find_catcher(header);
  if (cfa != nullptr) *cfa = catcher ? catcher->frame.cfa() : 0;
  return catcher ? catcher->handler : 0;
}
sp_walk_end sp_exception_throw(sp_exception* exception) {
  return static_cast<sp_walk_end>(throw_exception(header_of(exception)));
}
SP_LEAVES_BY_UNWINDING void sp_exception_continue(sp_exception* exception) {
  continue_unwinding(unwrap<Exception>(exception));
}
SP_LEAVES_BY_UNWINDING void sp_frame_resume_at(const sp_frame* frame, uintptr_t ip,
                                               uintptr_t argument) {
  resume_at(unwrap<Frame>(frame), ip, argument);
}
