#include "unwind/unwinder.hpp"

#include <algorithm>

#include "unwind/expression.hpp"

namespace stillpoint {
namespace {

// Steps that do not simply climb: each change of stack is one.
constexpr unsigned kMaxDetours = 1024;

// Two addresses outside the thread's own stack are taken to be on the same stack within this.
constexpr std::size_t kSameStackDistance = 64 << 10;

using cpu::bit;
constexpr cpu::RegisterMask kAllRegisters = 2 * bit(cpu::kRegisterCount - 1) - 1;
constexpr std::size_t kWordBytes = sizeof(Address);

}  // namespace

Unwinder::Unwinder(const Thread* thread) : memory_(thread) {
  if (thread != nullptr) frame_.outer_transitions_ = newest_transition(*thread);
}

Unwinder::Unwinder(const Context& context, const Thread* thread, Context* in_place)
    : Unwinder(thread) {
  // Our own frame shows how much of our own stack exists, which saves asking the system.
  if (thread == Thread::current()) memory_.trust_live(address_of(SP_FRAME_ADDRESS()));
  SavedRegisters& registers = frame_.registers_;
  std::ranges::copy(context.registers, registers.cell);
  registers.known = context.interrupted ? kAllRegisters : cpu::kPreservedMask | kPositionMask;
  if (in_place != nullptr) {
    for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
      if (number == cpu::kStackPointer) continue;
      registers.cell[number] = address_of(&in_place->registers[number]);
      registers.in_memory |= bit(number);
    }
  }
  frame_.ip_ = context.ip();
  frame_.interrupted_ = context.interrupted;
}

Unwinder::Unwinder(const Cursor& cursor) : Unwinder(Thread::current()) {
  memory_.trust_live(cursor.sp);
  set_cursor(cursor);
}

bool Unwinder::get_cursor(Cursor& cursor) const {
  if (!frame_.registers_.has(cpu::kFramePointer)) return false;
  cursor = {frame_.instruction() + 1, frame_.sp(), frame_.registers_.value(cpu::kFramePointer)};
  return true;
}

void Unwinder::set_cursor(const Cursor& cursor) {
  SavedRegisters& registers = frame_.registers_;
  registers.cell[cpu::kInstructionPointer] = cursor.after;
  registers.cell[cpu::kStackPointer] = cursor.sp;
  registers.cell[cpu::kFramePointer] = cursor.fp;
  registers.known = kPositionMask | bit(cpu::kFramePointer);
  registers.in_memory = 0;
  frame_.ip_ = cursor.after;
  frame_.interrupted_ = false;
}

void Unwinder::block(WalkEnd reason) {
  way_ = Way::kBlocked;
  failure_ = reason;
  missed_register_ |= reason == WalkEnd::kUnknownRegister;
}

bool Unwinder::finish(WalkEnd reason) {
  way_ = Way::kEnded;
  failure_ = reason;
  return false;
}

// The frame is not wholly inside the window, and may be vast, so only its slots are looked at.
void Unwinder::check_slots(Address base) {
  const Address return_at = frame_.cfa_ - rule_.return_depth();
  const auto readable = [&](Address slot) {
    return memory_.readable(return_at - slot * kWordBytes);
  };
  if (!readable(0) || !std::ranges::all_of(rule_.layout.slot, readable)) {
    return block(WalkEnd::kUnreadableStack);
  }
  if ((base < frame_.sp() || frame_.cfa_ < base || frame_.cfa_ <= frame_.sp()) &&
      ++detours_ > kMaxDetours) {
    block(WalkEnd::kNoProgress);
  }
}

void Unwinder::plan_from_tables(Address after) {
  frame_.cfa_ = 0;
  dwarf::Row row;
  if (frame_.kind_ == FrameKind::kUnknown && frame_.interrupted_ && !is_readable(frame_.ip_)) {
    // A call through a bad pointer: nothing has run since, so this is a function's first moment.
    dwarf::Fde entry;
    entry.cie = dwarf::standard_cie();
    dwarf::find_row(entry, 0, row);
    return compact(row, entry.cie, rule_) ? plan_compact() : plan_from_row(row, entry.cie);
  }
  // Before the tables, since the kernel's own say too little on some CPUs.
  if (const cpu::SignalReturn* code =
          std::empty(cpu::kSignalReturns) ? nullptr : finder_.match_signal_return(frame_.ip_)) {
    rule_ = {static_cast<CompactRule::Offset>(code->context_offset), {Form::kSignalReturn, {}, 0}};
    finder_.remember(after, rule_);
    return plan_signal_return();
  }
  const WalkEnd failure = finder_.read_row(after, frame_.interrupted_, row);
  if (failure != WalkEnd::kNone) return block(failure);
  if (compact(row, finder_.fde().cie, rule_)) {
    finder_.remember(after, rule_);
    return plan_compact();
  }
  plan_from_row(row, finder_.fde().cie);
  if (way_ == Way::kComputed && matches_signal_frame()) {
    finder_.remember(after, {0, {Form::kSignalReturn, {}, 0}});
  }
}

void Unwinder::plan_from_row(const dwarf::Row& row, const dwarf::Cie& cie) {
  caller_interrupted_ = cie.is_signal_frame;
  if (cie.is_signal_frame && frame_.kind_ == FrameKind::kNative) frame_.kind_ = FrameKind::kSignal;
  if (const WalkEnd failure = compute_caller(row, cie); failure != WalkEnd::kNone)
    return block(failure);
  if (!caller_.has(cie.return_column) || !caller_.has(cpu::kStackPointer)) {
    return block(WalkEnd::kUnknownRegister);
  }
  // The stack pointer is always held by value, and the instruction pointer is the return address.
  caller_.cell[cpu::kStackPointer] = caller_.value(cpu::kStackPointer);
  caller_.cell[cpu::kInstructionPointer] = caller_.cell[cie.return_column];
  const bool return_saved = caller_.location(cie.return_column) != nullptr;
  caller_.in_memory &= ~kPositionMask;
  caller_.in_memory |= return_saved ? bit(cpu::kInstructionPointer) : 0;
  if (!caller_interrupted_) caller_.known &= ~bit(cie.return_column);  // The call overwrote it.
  caller_.known |= kPositionMask;
  way_ = Way::kComputed;
}

WalkEnd Unwinder::compute_caller(const dwarf::Row& row, const dwarf::Cie& cie) {
  using dwarf::Rule;
  // A link register holds the return address until the function saves it.
  const cpu::RegisterMask kept_by_default =
      cpu::kPreservedMask | (cpu::kHasLinkRegister ? bit(cie.return_column) : 0);
  const SavedRegisters& own = frame_.registers_;
  const auto evaluate = [&](Address block, std::optional<Address> pushed) {
    return dwarf::evaluate(dwarf::expression_at(finder_.fde(), block), own, memory_, pushed);
  };

  if (row.cfa_expression != 0) {
    const dwarf::Evaluation result = evaluate(row.cfa_expression, std::nullopt);
    if (result.failure != WalkEnd::kNone) return result.failure;
    frame_.cfa_ = result.value;
  } else {
    if (!own.has(row.cfa_register)) return WalkEnd::kUnknownRegister;
    frame_.cfa_ = own.value(row.cfa_register) + row.cfa_offset;
  }

  caller_.known = caller_.in_memory = 0;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    const Rule rule = row.rule[number];
    Address cell = frame_.cfa_;
    bool in_memory = rule == Rule::kAtOffset || rule == Rule::kAtExpression;
    if (rule == Rule::kAtOffset || rule == Rule::kIsOffset) {
      cell += row.operand[number];
    } else if (rule == Rule::kAtExpression || rule == Rule::kIsExpression) {
      const dwarf::Evaluation result = evaluate(row.operand[number], frame_.cfa_);
      if (result.failure != WalkEnd::kNone) return result.failure;
      cell = result.value + (cpu::is_upper_half(number) ? kWordBytes : 0);
    } else if (rule != Rule::kUnspecified || number != cpu::kStackPointer) {
      const bool is_kept = rule != Rule::kUnspecified || (kept_by_default & bit(number)) != 0;
      const unsigned source = rule == Rule::kInRegister ? row.operand[number] : number;
      if (rule == Rule::kUndefined || !is_kept || !own.has(source)) continue;
      caller_.cell[number] = own.cell[source];
      caller_.known |= bit(number);
      caller_.in_memory |= own.location(source) != nullptr ? bit(number) : 0;
      continue;
    }
    if (in_memory && !memory_.readable(cell)) return WalkEnd::kUnreadableStack;
    caller_.cell[number] = cell;
    caller_.known |= bit(number);
    caller_.in_memory |= in_memory ? bit(number) : 0;
  }
  return WalkEnd::kNone;
}

bool Unwinder::matches_signal_frame() const {
  if (frame_.kind_ != FrameKind::kSignal) return false;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    const Address slot = frame_.sp() + cpu::kSignalFrameSlot[number] * kWordBytes;
    if (number != cpu::kStackPointer && address_of(caller_.location(number)) != slot) return false;
  }
  // Its neighbours were readable, so this one is.
  const Address sp =
      load_unchecked(frame_.sp() + cpu::kSignalFrameSlot[cpu::kStackPointer] * kWordBytes);
  return sp == frame_.cfa_ && sp == caller_.cell[cpu::kStackPointer];
}

void Unwinder::plan_signal_return() {
  frame_.kind_ = FrameKind::kSignal;
  constexpr std::size_t kBytes = (std::ranges::max(cpu::kSignalFrameSlot) + 1) * kWordBytes;
  const Address context = frame_.sp() + rule_.return_offset;
  if (!memory_.readable(context, kBytes)) return block(WalkEnd::kUnreadableStack);
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    caller_.cell[number] = context + cpu::kSignalFrameSlot[number] * kWordBytes;
  }
  frame_.cfa_ = load_unchecked(caller_.cell[cpu::kStackPointer]);
  caller_.cell[cpu::kStackPointer] = frame_.cfa_;
  caller_.known = kAllRegisters;
  caller_.in_memory = kAllRegisters & ~bit(cpu::kStackPointer);
  caller_interrupted_ = true;
  way_ = Way::kComputed;
}

// Whether a record belongs to a frame further in, as when the walk began at an older context.
bool Unwinder::has_passed(Address holder) const {
  const AddressRange stack = memory_.stack();
  if (stack.contains(frame_.sp())) return holder < frame_.sp() || holder >= stack.end;
  return !stack.contains(holder) && holder < frame_.sp() &&
         frame_.sp() - holder < kSameStackDistance;
}

// Where on the stack the next record belongs. Zero at the end of the chain, or of its sound part.
Address Unwinder::next_holder() {
  const Address at = address_of(frame_.outer_transitions_);
  if (at != 0 && at % alignof(Transition) == 0 && memory_.readable(at, sizeof(Transition)) &&
      load_unchecked<TransitionKind>(at + offsetof(Transition, kind)) <=
          TransitionKind::kDebuggerInvoke) {
    return load_unchecked(at + offsetof(Transition, holder));
  }
  frame_.outer_transitions_ = nullptr;
  return 0;
}

const Transition* Unwinder::take_transition() {
  const Transition* record = frame_.outer_transitions_;
  const Address previous = load_unchecked(address_of(record) + offsetof(Transition, previous));
  const bool may_go_on = previous > address_of(record) || ++detours_ <= kMaxDetours;
  frame_.outer_transitions_ = may_go_on ? pointer_to<Transition>(previous) : nullptr;
  return record;
}

void Unwinder::adopt(const Transition& record, cpu::RegisterMask registers) {
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    if ((registers & bit(number)) == 0) continue;
    frame_.registers_.cell[number] = address_of(&record.registers[number]);
  }
  frame_.registers_.known |= registers;
  frame_.registers_.in_memory |= registers;
}

// Deals with the records that lie in this frame, and finds one if the frame has no other way out.
void Unwinder::meet_transitions() {
  const bool is_stuck = way_ == Way::kBlocked && failure_ != WalkEnd::kOutermost;
  const bool spans_stacks = way_ == Way::kComputed && caller_interrupted_;
  const AddressRange extent{frame_.sp(), spans_stacks || is_stuck ? 0 : frame_.cfa_};

  while (const Address at = next_holder()) {
    const bool is_passed = has_passed(at);
    if (!is_passed && !is_stuck && !extent.contains(at)) return;
    const Transition* record = take_transition();
    if (is_passed) continue;

    const bool is_own = record->registers[cpu::kStackPointer] == frame_.sp();
    if (record->kind == TransitionKind::kDebuggerInvoke || (is_stuck && !is_own)) {
      record_ = record;
      way_ = Way::kRecord;
      return;
    }
    if (frame_.transition_ == nullptr) frame_.transition_ = record;
    if (is_own && record->kind == TransitionKind::kManagedToNative && frame_.code() != nullptr &&
        !frame_.interrupted_) {
      adopt(*record, cpu::kPreservedMask);
    }
  }
}

bool Unwinder::leave_otherwise() {
  if (way_ == Way::kStart) return true;
  if (way_ == Way::kBlocked || way_ == Way::kEnded) return finish(failure_);

  const Address old_sp = frame_.sp();
  bool climbed = false;
  if (way_ == Way::kComputed) {
    if (cpu::code_address(caller_.value(cpu::kInstructionPointer)) == 0 && !caller_interrupted_) {
      return finish(WalkEnd::kOutermost);
    }
    frame_.registers_ = caller_;
    frame_.interrupted_ = caller_interrupted_;
    frame_.transition_ = nullptr;
    const Address return_at = address_of(caller_.location(cpu::kInstructionPointer));
    climbed = old_sp < frame_.sp() &&
              AddressRange{old_sp, frame_.sp() + cpu::kLinkageBytes}.contains(return_at);
  } else {
    frame_.interrupted_ = record_->kind == TransitionKind::kDebuggerInvoke;
    frame_.registers_.known = bit(cpu::kStackPointer);
    frame_.registers_.cell[cpu::kStackPointer] = record_->registers[cpu::kStackPointer];
    const cpu::RegisterMask held = frame_.interrupted_ ? kAllRegisters : cpu::kPreservedMask;
    adopt(*record_, (held | kPositionMask) & ~bit(cpu::kStackPointer));
    frame_.transition_ = record_;
    climbed = true;  // The chain is shorter by one, and counts its own detours.
  }
  frame_.ip_ = frame_.registers_.value(cpu::kInstructionPointer);
  if (!frame_.interrupted_) frame_.ip_ = cpu::code_address(frame_.ip_);
  return climbed || ++detours_ <= kMaxDetours || finish(WalkEnd::kNoProgress);
}

}  // namespace stillpoint
