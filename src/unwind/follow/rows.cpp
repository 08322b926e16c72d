#include "unwind/follow/rows.hpp"

#include <utility>

namespace stillpoint::follow {
namespace {

using dwarf::Rule;

static_assert(cpu::kRegisterCount <= Machine::kRegisters);

void set_rule(dwarf::Row& row, unsigned number, Rule rule, std::ptrdiff_t operand = 0) {
  row.rule[number] = rule;
  row.operand[number] = operand;
}

// After a call, only the preserved registers still hold anything.
bool survives(unsigned number, bool interrupted) {
  return number < cpu::kRegisterCount &&
         (interrupted || number == cpu::kStackPointer || cpu::is_preserved(number));
}

void describe(dwarf::Row& row, unsigned number, Value value, Value cfa, bool interrupted) {
  if (value.kind == Value::kLoaded && value.base == cfa.base) {
    set_rule(row, number, Rule::kAtOffset, value.distance_from(cfa));
  } else if (value != Value::initial(value.base) || !survives(value.base, interrupted)) {
    set_rule(row, number, Rule::kUndefined);
  } else if (value.base != number) {
    set_rule(row, number, Rule::kInRegister, value.base);
  }
}

}  // namespace

bool to_row(const Path& path, bool interrupted, dwarf::Row& row) {
  const Value cfa = path.machine.sp();
  if (cfa.kind != Value::kSum || !survives(cfa.base, interrupted)) return false;
  if (cfa.base == cpu::kStackPointer && cfa.offset < 0) return false;
  row = {};
  row.cfa_register = cfa.base;
  row.cfa_offset = cfa.offset;
  for (const unsigned number : cpu::kPreserved) {
    describe(row, number, path.machine[number], cfa, interrupted);
  }
  describe(row, cpu::kReturnColumn, path.return_address, cfa, interrupted);
  return row.rule[cpu::kReturnColumn] != Rule::kUndefined;
}

bool follow_to_return(Path& path, Decoder decode, FunctionRef<bool(const Path&)> is_plausible,
                      RowQuery& query) {
  const auto accept = [&](const Path& returned) {
    return is_plausible(returned) && to_row(returned, query.interrupted, query.row);
  };
  const Step end = find_path(path, decode, accept);
  query.row = {};
  if (end == Step::kEndedThread) query.row.rule[cpu::kReturnColumn] = Rule::kUndefined;
  return end == Step::kEndedThread || (end == Step::kReturned && accept(path));
}

bool follow_from_entry(Path& path, Address entry, Decoder decode, RowQuery& query) {
  const Address target = std::exchange(path.pc, entry);
  // The call that ends there has been made, but does not count against the path.
  const auto stop_at_target = [&](Path& walked) {
    const Step step = walked.pc == target ? Step::kWentOn : decode(walked);
    if (step == Step::kReturned || step == Step::kEndedThread) return Step::kLost;
    return step != Step::kLost && walked.pc == target ? Step::kReturned : step;
  };
  if (find_path(path, stop_at_target, [](const Path&) { return true; }) == Step::kLost)
    return false;

  // Here all is in terms of the stack pointer at the entry.
  const Machine& machine = path.machine;
  const auto is_on_stack = [](Value value) {
    return value.kind == Value::kSum && value.base == cpu::kStackPointer;
  };
  const unsigned base = is_on_stack(machine.sp()) ? cpu::kStackPointer : cpu::kFramePointer;
  if (!is_on_stack(machine[base])) return false;
  const Value cfa = Value::initial(cpu::kStackPointer).plus(cpu::kEntryDepth);
  dwarf::Row& row = query.row = {};
  row.cfa_register = base;
  row.cfa_offset = cfa.distance_from(machine[base]);

  const auto note_if_saved = [&](unsigned number) {
    const Value place = machine.place_of(Value::initial(number));
    if (is_on_stack(place)) set_rule(row, number, Rule::kAtOffset, place.distance_from(cfa));
  };
  for (const unsigned number : cpu::kPreserved) note_if_saved(number);
  if (cpu::kHasLinkRegister) {
    note_if_saved(cpu::kReturnColumn);
  } else {
    set_rule(row, cpu::kReturnColumn, Rule::kAtOffset, -cpu::kEntryDepth);
  }
  return true;
}

}  // namespace stillpoint::follow
