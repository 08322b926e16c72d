// Transition records: notes on a thread's stack that carry a walk across code with no frame rules.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/context.hpp>
#include <stillpoint/thread.hpp>

#include <algorithm>
#include <atomic>

namespace stillpoint {

enum class TransitionKind : Address {
  // Describes the frame that holds the record, which is calling out. If that is registered code, a
  // collector updates the record's registers, so the code should reload them after the call.
  kManagedToNative,
  // Describes the caller of the trampoline that holds the record.
  kTrampoline,
  // Describes, in full, code that was interrupted so that the record's holder could run. A walk
  // always takes it, and an exception never does.
  kDebuggerInvoke,
};

// It lives on the stack. Generated code fills one in, then stores its address at
// Thread::transition_slot(), and stores `previous` there when it is done. The layout is fixed.
struct Transition {
  Transition* previous;
  TransitionKind kind;
  // Any address inside the frame that holds the record. The record's own would not always do,
  // because AddressSanitizer moves locals off the stack.
  Address holder;
  // By DWARF number. Except for a debugger, only these are read: the stack pointer, the
  // callee-saved registers, and a return address as the instruction pointer.
  Address registers[cpu::kRegisterCount];
};

inline Transition* newest_transition(const Thread& thread) {
  return static_cast<Transition*>(std::atomic_ref(const_cast<void*&>(*thread.transition_slot()))
                                      .load(std::memory_order_acquire));
}

// The chain belongs to a stack, so a switch of fibers saves one head and sets another.
inline void set_newest_transition(Thread& self, Transition* record) {
  std::atomic_ref(*self.transition_slot()).store(record, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Keeps a record for a scope of C++.
class [[nodiscard]] ScopedTransition {
 public:
  // Describes the function that makes it.
  SP_ALWAYS_INLINE explicit ScopedTransition(Thread& self) : self_(self) {
    SP_SAVE_REGISTERS();  // Its callers' registers then lie in its frame, not in the record.
    Context here;
    here.capture();
    push(TransitionKind::kManagedToNative, here);
  }
  SP_ALWAYS_INLINE ScopedTransition(Thread& self, TransitionKind kind, const Context& context)
      : self_(self) {
    push(kind, context);
  }
  ~ScopedTransition() { set_newest_transition(self_, record_.previous); }
  ScopedTransition(const ScopedTransition&) = delete;
  ScopedTransition& operator=(const ScopedTransition&) = delete;

  const Transition& record() const { return record_; }

 private:
  SP_ALWAYS_INLINE void push(TransitionKind kind, const Context& context) {
    record_.previous = newest_transition(self_);
    record_.kind = kind;
    record_.holder = address_of(__builtin_dwarf_cfa()) - sizeof(Address);
    std::ranges::copy(context.registers, record_.registers);
    set_newest_transition(self_, &record_);
  }

  Thread& self_;
  Transition record_;
};

}  // namespace stillpoint
