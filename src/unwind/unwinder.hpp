// The engine of every walk.
//
// A step has two halves. arrive() learns what the frame is and plans the way out of it; leave()
// follows the plan, which turns the registers into the caller's. The way out is a compact rule
// nearly always, and otherwise a set of registers computed in full or a transition record.
//
// A walk ends because each step either climbs past a return address that it read from between the
// two stack pointers, or counts against a fixed number of detours.
#pragma once

#include <stillpoint/unwind.hpp>

#include "unwind/rule_finder.hpp"
#include "unwind/stack_memory.hpp"

namespace stillpoint {

// What an address-only walk keeps of a frame.
struct Cursor {
  Address after;  // One past the instruction being executed.
  Address sp;
  Address fp;
};

class Unwinder {
 public:
  // With `in_place`, which is `context` itself, the registers are read from there.
  Unwinder(const Context& context, const Thread* thread, Context* in_place = nullptr);
  // For the calling thread, knowing only three registers.
  explicit Unwinder(const Cursor& cursor);

  SP_ALWAYS_INLINE bool next() {
    if (!leave()) return false;
    arrive();
    return true;
  }

  // For a context of which only the instruction and stack pointers are true.
  void forget_other_registers() { frame_.registers_.known = kPositionMask; }

  const Frame& frame() const { return frame_; }
  WalkEnd end() const { return way_ == Way::kEnded ? failure_ : WalkEnd::kNone; }

  // For a walk that takes most steps by itself, and comes here for the rest.
  SP_ALWAYS_INLINE inline void arrive();
  SP_ALWAYS_INLINE inline bool leave();
  bool get_cursor(Cursor& cursor) const;
  void set_cursor(const Cursor& cursor);
  const StackMemory& memory() const { return memory_; }
  const RuleFinder& finder() const { return finder_; }
  bool missed_register() const { return missed_register_; }

 private:
  enum class Way : std::uint8_t { kStart, kCompact, kComputed, kRecord, kBlocked, kEnded };

  static constexpr cpu::RegisterMask kPositionMask =
      cpu::bit(cpu::kInstructionPointer) | cpu::bit(cpu::kStackPointer);

  explicit Unwinder(const Thread* thread);

  SP_ALWAYS_INLINE inline void plan_compact();
  void plan_from_tables(Address after);
  void plan_from_row(const dwarf::Row& row, const dwarf::Cie& cie);
  WalkEnd compute_caller(const dwarf::Row& row, const dwarf::Cie& cie);
  void plan_signal_return();
  bool matches_signal_frame() const;
  void check_slots(Address base);
  void block(WalkEnd reason);

  void meet_transitions();
  bool has_passed(Address holder) const;
  Address next_holder();
  const Transition* take_transition();
  void adopt(const Transition& record, cpu::RegisterMask registers);

  bool leave_otherwise();
  bool finish(WalkEnd reason);

  Frame frame_;  // First, for StackWalker::frame().
  Way way_ = Way::kStart;
  WalkEnd failure_ = WalkEnd::kNone;
  bool caller_interrupted_ = false;
  bool missed_register_ = false;
  unsigned detours_ = 0;
  CompactRule rule_;
  const Transition* record_ = nullptr;  // For Way::kRecord.
  StackMemory memory_;
  RuleFinder finder_;
  SavedRegisters caller_;  // For Way::kComputed.
};

void Unwinder::arrive() {
  const Address after = frame_.ip_ + (frame_.interrupted_ ? 1 : 0);
  const bool cached = finder_.find_cached(after, rule_, frame_.kind_);
  if (frame_.kind_ <= FrameKind::kCritical) frame_.code_ = finder_.code();
  if (cached) [[likely]] {
    plan_compact();
  } else {
    plan_from_tables(after);
  }
  if (frame_.outer_transitions_ != nullptr) meet_transitions();
}

void Unwinder::plan_compact() {
  const SavedRegisters& registers = frame_.registers_;
  Address base = frame_.sp();
  if (rule_.layout.form != Form::kFromSp) {
    frame_.cfa_ = 0;
    if (rule_.layout.form == Form::kOutermost) return block(WalkEnd::kOutermost);
    if (rule_.layout.form == Form::kSignalReturn) return plan_signal_return();
    if (!registers.has(cpu::kFramePointer)) return block(WalkEnd::kUnknownRegister);
    base = registers.value(cpu::kFramePointer);
  }
  frame_.cfa_ = rule_.cfa(base);
  way_ = Way::kCompact;
  const AddressRange slots{base - cpu::kScratchBelowSp, frame_.cfa_ + cpu::kLinkageBytes};
  const bool climbs = base >= frame_.sp() && (!cpu::kHasLinkRegister || frame_.cfa_ > frame_.sp());
  if (!climbs || slots.empty() || !memory_.window().contains(slots)) [[unlikely]] {
    check_slots(base);
  }
}

bool Unwinder::leave() {
  if (way_ != Way::kCompact) [[unlikely]] {
    return leave_otherwise();
  }
  SavedRegisters& registers = frame_.registers_;
  const Address cfa = frame_.cfa_;
  const Address return_at = cfa - rule_.return_depth();
  const Address ip = cpu::code_address(load_unchecked(return_at));
  if (ip == 0) return finish(WalkEnd::kOutermost);

  // Which registers a function saves is as good as random, so there is no branch on it.
  cpu::RegisterMask saved = cpu::bit(cpu::kInstructionPointer);
  const auto follow_slot = [&](unsigned i) __attribute__((always_inline)) {
    const Address slot = rule_.layout.slot[i];
    const Address all_if_saved = slot != 0 ? ~Address{0} : 0;
    Address& cell = registers.cell[cpu::kPreserved[i]];
    cell ^= (cell ^ (return_at - slot * sizeof(Address))) & all_if_saved;
    saved |= cpu::bit(cpu::kPreserved[i]) & -cpu::RegisterMask{slot != 0};
  };
#pragma GCC unroll 32
  for (unsigned i = 0; i < cpu::kPreservedGeneralCount; ++i) follow_slot(i);
  if (rule_.layout.saves_others()) {
    for (unsigned i = cpu::kPreservedGeneralCount; i < cpu::kPreservedCount; ++i) follow_slot(i);
  }
  registers.cell[cpu::kInstructionPointer] = return_at;
  registers.cell[cpu::kStackPointer] = cfa;
  registers.known = (registers.known & cpu::kPreservedMask) | saved | kPositionMask;
  registers.in_memory |= saved;
  frame_.ip_ = ip;
  frame_.interrupted_ = false;
  frame_.transition_ = nullptr;
  return true;
}

// Walks from the caller of the function that this is inlined into. That function saves every
// callee-saved register, so that each has a location.
SP_ALWAYS_INLINE inline WalkEnd walk_from_caller(auto visit) {
  SP_SAVE_REGISTERS();
  Context here;
  here.capture();
  Unwinder unwinder(here, Thread::current());
  unwinder.arrive();
  while (unwinder.next() && visit(unwinder.frame())) {
  }
  return unwinder.end();
}

}  // namespace stillpoint
