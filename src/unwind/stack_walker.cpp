#include <stillpoint/unwind.hpp>

#include <memory>
#include <new>
#include <type_traits>

#include "unwind/unwinder.hpp"

namespace stillpoint {

static_assert(sizeof(Unwinder) <= sizeof(StackWalker) && alignof(Unwinder) <= alignof(StackWalker));
static_assert(std::is_trivially_copyable_v<Unwinder> && std::is_standard_layout_v<Unwinder>);

StackWalker::StackWalker(const Context& context, const Thread* thread) {
  new (state_) Unwinder(context, thread);
}

StackWalker StackWalker::in_place(Context& context, const Thread* thread) {
  StackWalker walker(context, thread);
  new (walker.state_) Unwinder(context, thread, &context);
  return walker;
}

bool StackWalker::next() { return std::launder(reinterpret_cast<Unwinder*>(state_))->next(); }

WalkEnd StackWalker::end() const {
  return std::launder(reinterpret_cast<const Unwinder*>(state_))->end();
}

SP_NOINLINE WalkEnd walk_stack(FunctionRef<bool(const Frame&)> visit) {
  return walk_from_caller(visit);
}

const char* name_of(FrameKind kind) {
  switch (kind) {
    case FrameKind::kManaged:
      return "managed";
    case FrameKind::kTrampoline:
      return "trampoline";
    case FrameKind::kCritical:
      return "critical";
    case FrameKind::kNative:
      return "native";
    case FrameKind::kSignal:
      return "signal";
    case FrameKind::kUnknown:
      break;
  }
  return "unknown";
}

const char* name_of(WalkEnd end) {
  switch (end) {
    case WalkEnd::kOutermost:
      return "outermost frame";
    case WalkEnd::kNoRules:
      return "no frame rules";
    case WalkEnd::kBadRules:
      return "damaged frame rules";
    case WalkEnd::kUnreadableStack:
      return "unreadable stack";
    case WalkEnd::kUnknownRegister:
      return "unknown register";
    case WalkEnd::kNoProgress:
      return "no progress";
    case WalkEnd::kNone:
      break;
  }
  return "not ended";
}

}  // namespace stillpoint
