// Walking a stack of native and generated frames, from any instruction.
//
// Nothing here takes a lock or calls malloc, so all of it may be used in a signal handler or a
// stopped world. A damaged stack or table ends a walk with a reason. docs/unwinding.md is the
// manual.
#pragma once

#include <stillpoint/export.h>
#include <stillpoint/address.hpp>
#include <stillpoint/code_map.hpp>
#include <stillpoint/context.hpp>
#include <stillpoint/function_ref.hpp>
#include <stillpoint/stop.hpp>
#include <stillpoint/transition.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace stillpoint {

enum class FrameKind : std::uint8_t {
  kManaged,  // These three are registered code.
  kTrampoline,
  kCritical,
  kNative,
  kSignal,   // Its caller was interrupted: by a signal, or by a fault that was redirected.
  kUnknown,  // In no module and in no registered code.
};

enum class WalkEnd : std::uint8_t {
  kNone,       // The walk is not over.
  kOutermost,  // It is complete.
  kNoRules,
  kBadRules,
  kUnreadableStack,
  kUnknownRegister,  // A rule needs a register whose value is lost.
  kNoProgress,
};

STILLPOINT_API const char* name_of(FrameKind kind);
STILLPOINT_API const char* name_of(WalkEnd end);

// One frame's registers. Those that were saved are kept as addresses and read when asked for,
// which makes a step cheap and lets it see what a collector has written since.
struct SavedRegisters {
  Address cell[cpu::kRegisterCount];  // The value, or where it is.
  cpu::RegisterMask known = 0;
  cpu::RegisterMask in_memory = 0;

  bool has(unsigned number) const { return ((known >> number) & 1) != 0; }
  Address* location(unsigned number) const {
    return (((known & in_memory) >> number) & 1) != 0 ? pointer_to<Address>(cell[number]) : nullptr;
  }
  SP_NO_SANITIZE("address", "thread", "alignment") Address value(unsigned number) const {
    if (location(number) == nullptr) return cell[number];
    // On a damaged stack it may be unaligned, which some CPUs refuse.
    Address saved = 0;
    std::memcpy(&saved, pointer_to<const char>(cell[number]), sizeof saved);
    return saved;
  }
};

class Frame {
 public:
  FrameKind kind() const { return kind_; }
  // Null unless it is registered code.
  const CodeInfo* code() const { return kind_ <= FrameKind::kCritical ? &code_ : nullptr; }

  // Where it will go on: a return address, unless it was interrupted.
  Address ip() const { return ip_; }
  bool interrupted() const { return interrupted_; }
  // An address inside the instruction that it is executing. Look up tables with this one.
  Address instruction() const { return interrupted_ ? ip_ : ip_ - 1; }

  Address sp() const { return registers_.cell[cpu::kStackPointer]; }
  // The stack pointer before the call that made it, which identifies it while it lives. Zero if
  // it has no rules.
  Address cfa() const { return cfa_; }

  // By number, as in Context. After a call, only the callee-saved registers have values.
  std::optional<Address> value(unsigned number) const {
    if (number >= cpu::kRegisterCount || !registers_.has(number)) return std::nullopt;
    return registers_.value(number);
  }
  // Where the register was saved: what is written there is what this frame will see. Null if it
  // has no value, or has not been saved since the context that the walk began with.
  Address* location(unsigned number) const {
    return number < cpu::kRegisterCount ? registers_.location(number) : nullptr;
  }

  // The record that the walk took to get here, or else the newest one in this frame, or null.
  const Transition* transition() const { return transition_; }
  // The rest of the chain: the records of the frames further out.
  const Transition* outer_transitions() const { return outer_transitions_; }

 private:
  friend class Unwinder;

  SavedRegisters registers_;
  Address ip_ = 0;
  Address cfa_ = 0;
  const Transition* transition_ = nullptr;
  const Transition* outer_transitions_ = nullptr;
  CodeInfo code_;
  FrameKind kind_ = FrameKind::kUnknown;
  bool interrupted_ = false;
};

// Goes from the innermost frame outwards. The frames must stand still meanwhile. A copy carries on
// from the same place.
//
//   for (StackWalker walker(stopped); walker.next();) use(walker.frame());
class StackWalker {
 public:
  // `thread` is the one that `context` belongs to, and gives the transition records and the
  // stack's bounds. It is null for one that is not attached.
  STILLPOINT_API StackWalker(const Context& context, const Thread* thread);
  explicit StackWalker(const StoppedThread& stopped)
      : StackWalker(stopped.context(), &stopped.thread()) {}
  // Registers that no frame has saved get their locations in `context`. After changing them, pass
  // it to StoppedThread::set_context or Context::apply_to_signal.
  STILLPOINT_API static StackWalker in_place(Context& context, const Thread* thread);

  // Moves to the first frame, and from then on to the caller. False when there is none.
  STILLPOINT_API bool next();
  // Once next() has returned true.
  const Frame& frame() const { return *reinterpret_cast<const Frame*>(state_); }
  // Why next() returned false.
  STILLPOINT_API WalkEnd end() const;

 private:
  alignas(8) unsigned char state_[16 * cpu::kRegisterCount + 640];
};

// Walks the calling thread from the caller outwards, until `visit` returns false (kNone). Every
// callee-saved register of every frame has a location.
STILLPOINT_API WalkEnd walk_stack(FunctionRef<bool(const Frame&)> visit);

// Each frame's ip() alone, several times faster. Returns how many were stored. The first is the
// return address into the caller, or the context's own.
STILLPOINT_API std::size_t backtrace(std::span<Address> addresses);
STILLPOINT_API std::size_t backtrace(const Context& context, const Thread* thread,
                                     std::span<Address> addresses);

}  // namespace stillpoint
