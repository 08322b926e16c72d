// Under ARM's exception ABI a personality routine has other arguments than elsewhere, and must
// itself step over its frame.

#include <stillpoint/context.hpp>

#include <unwind.h>

extern "C" {
_Unwind_Reason_Code stillpoint_unwind_region(int version, _Unwind_Action actions,
                                             _Unwind_Exception_Class, _Unwind_Exception*,
                                             _Unwind_Context*);
[[gnu::visibility("hidden")]] extern const char stillpoint_region_return[];
[[gnu::weak]] _Unwind_Reason_Code __gnu_unwind_frame(_Unwind_Control_Block*, _Unwind_Context*);
}

namespace stillpoint {
namespace {

// How libgcc's context begins.
struct LibgccContext {
  Address flags;
  Address registers[cpu::kPc + 1];
};

// For an unwinder that was loaded after us, or that a program keeps to itself.
_Unwind_Reason_Code step_by_hand(LibgccContext& context) {
  Address* const registers = context.registers;
  if (registers[cpu::kPc] != address_of(stillpoint_region_return)) return _URC_FAILURE;
  const Address link_at = registers[cpu::kSp] + sizeof(Context);
  registers[cpu::kPc] = registers[cpu::kLr] = *pointer_to<const Address>(link_at);
  registers[cpu::kSp] = link_at + sizeof(Address);
  return _URC_OK;
}

}  // namespace

extern "C" _Unwind_Reason_Code stillpoint_region_personality(_Unwind_State state,
                                                             _Unwind_Control_Block* exception,
                                                             _Unwind_Context* context) {
  const bool is_unwinding = (state & _US_ACTION_MASK) == _US_UNWIND_FRAME_STARTING;
  const bool is_forced = (state & _US_FORCE_UNWIND) != 0;
  const int actions =
      (is_unwinding ? _UA_CLEANUP_PHASE : _UA_SEARCH_PHASE) | (is_forced ? _UA_FORCE_UNWIND : 0);
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): they are flags.
  stillpoint_unwind_region(1, static_cast<_Unwind_Action>(actions), {}, exception, context);

  const volatile auto step = &__gnu_unwind_frame;
  const _Unwind_Reason_Code stepped =
      step != nullptr ? step(exception, context)
                      : step_by_hand(*reinterpret_cast<LibgccContext*>(context));
  return stepped == _URC_OK ? _URC_CONTINUE_UNWIND : _URC_FAILURE;
}

}  // namespace stillpoint
