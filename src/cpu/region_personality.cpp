// The personality routine of stillpoint_call_in_region, for unwinders of the Itanium kind.

#include <unwind.h>

#include "cpu/context_call.hpp"

extern "C" _Unwind_Reason_Code stillpoint_unwind_region(int, _Unwind_Action actions,
                                                        _Unwind_Exception_Class, _Unwind_Exception*,
                                                        _Unwind_Context*) {
  // Only for exceptions. A cancellation, which is forced, has set off the guard already.
  const bool is_exception = (actions & _UA_FORCE_UNWIND) == 0;
  if (is_exception && (actions & _UA_CLEANUP_PHASE) != 0)
    stillpoint::cpu::stillpoint_leave_region();
  return _URC_CONTINUE_UNWIND;
}
