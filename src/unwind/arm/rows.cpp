// Rules for native code on 32-bit ARM
//
// EXIDX holds only at calls, and C is compiled without it by default, most of libc included. So it
// is taken as it stands only for a return address. Otherwise the code is followed, as far as a call
// that has an entry or else to its return.

#include <elf.h>
#include <sys/auxv.h>

#include <algorithm>

#include "os/linux/elf_image.hpp"
#include "unwind/arm/exidx.hpp"
#include "unwind/arm/transfers.hpp"
#include "unwind/follow/rows.hpp"

namespace stillpoint {
namespace {

using arm::Undone;
using dwarf::Rule;
using dwarf::Search;
using follow::Path;
using follow::Step;
using follow::Value;

static_assert(unsigned{arm::kD8} == cpu::kD8);

constexpr std::size_t kWord = sizeof(Address);
constexpr std::size_t kLongestFunction = 8 << 10;
constexpr unsigned kMaxPrologues = 2;
constexpr std::size_t kStartCodeBytes = 64;  // Of the program's _start.

// Given the context's address: its program counter, with the Thumb bit of the word after that.
constexpr std::uint8_t kPcAt = kWord * cpu::kSignalFrameSlot[cpu::kPc];
// clang-format off
constexpr std::uint8_t kInterruptedPc[] = {
    13,  // Bytes that follow.
    0x12, 0x23, kPcAt, 0x06,                          // dup; plus_uconst; deref
    0x16, 0x23, kPcAt + kWord, 0x06,                  // swap; plus_uconst; deref
    0x30 + cpu::kThumbStatusBit, 0x25, 0x31, 0x1a,    // lit; shr; lit1; and
    0x21};                                            // or
// clang-format on

// libc's entry for the code that handlers return to pops every register, but knows nothing of the
// status register or VFP.
bool describe_signal_frame(const Path& path, RowQuery& query) {
  const Value pc = path.return_address;
  if (path.machine.sp().kind != Value::kLoaded || pc.kind != Value::kLoaded ||
      pc.base != cpu::kSp) {
    return false;
  }
  dwarf::Row& row = query.row;
  row.cfa_register = cpu::kSp;
  row.cfa_offset = Address{0} + pc.offset - kPcAt;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    row.rule[number] = Rule::kAtOffset;
    row.operand[number] = kWord * cpu::kSignalFrameSlot[number];
  }
  row.rule[cpu::kPc] = Rule::kIsExpression;
  row.operand[cpu::kPc] = address_of(kInterruptedPc);
  query.fde.instructions = AddressRange::of(kInterruptedPc, sizeof kInterruptedPc);
  query.fde.cie.return_column = cpu::kPc;
  query.fde.cie.is_signal_frame = true;
  return true;
}

bool follow_code(const Path& start, const arm::Exidx& tables, RowQuery& query) {
  const bool is_thumb = query.interrupted ? query.pc % 2 != 0 : arm::follows_thumb_call(start);
  if (!is_thumb && !query.interrupted && !arm::follows_a32_call(start)) return false;
  const auto decode = [is_thumb](Path& path) {
    return is_thumb ? arm::step_thumb(path) : arm::step_a32(path);
  };
  const auto decode_or_undo = [&](Path& path) {
    const Step step = decode(path);
    if (step != Step::kCalled) return step;
    const Undone undone = arm::undo_prologue(tables, path.pc - 1, path);
    if (undone == Undone::kNoEntry) return step;
    return undone == Undone::kReturned ? Step::kReturned : Step::kLost;
  };
  const auto is_aligned = [](const Path& path) { return path.machine.sp().offset % kWord == 0; };
  Path path = start;
  if (follow::follow_to_return(path, decode_or_undo, is_aligned, query)) return true;

  // It never returns. It begins at a prologue from which the instruction can be reached.
  const Address lowest =
      std::max(start.code.begin, start.pc - std::min(start.pc, kLongestFunction));
  Address entry = start.pc;
  for (unsigned tried = 0; tried < kMaxPrologues; ++tried) {
    entry = is_thumb ? arm::thumb_prologue_in(start, {lowest, entry})
                     : arm::a32_prologue_in(start, {lowest, entry});
    if (entry == 0) return false;
    path = start;
    if (follow::follow_from_entry(path, entry, decode, query)) return true;
  }
  return false;
}

}  // namespace

Search find_other_row(RowQuery& query) {
  if (query.module == nullptr) return Search::kAbsent;
  if (query.pc - cpu::code_address(getauxval(AT_ENTRY)) < kStartCodeBytes && !query.interrupted) {
    query.row.rule[cpu::kReturnColumn] = Rule::kUndefined;
    return Search::kFound;
  }
  const os::ElfImage image = query.module->image();
  const auto segment_at = [&](Address address) { return image.readable_segment_at(address); };
  const AddressRange index = image.segment_of_type(PT_ARM_EXIDX);
  const arm::Exidx tables{index.intersection(segment_at(index.begin)), segment_at};

  const Address pc = query.interrupted ? cpu::code_address(query.pc) : query.pc + 1;
  const Path start{follow::Machine(cpu::kSp), segment_at(query.pc), pc};
  Path undone = start;
  const Undone entry = arm::undo_prologue(tables, query.pc, undone);
  if (entry == Undone::kDamaged) return Search::kDamaged;
  if (entry == Undone::kReturned && describe_signal_frame(undone, query)) return Search::kFound;

  const bool is_exact = entry == Undone::kReturned && !query.interrupted;
  if (!is_exact && follow_code(start, tables, query)) return Search::kFound;
  if (entry == Undone::kNoEntry) return Search::kAbsent;
  // Code with no way out is a loop, and so in the function's body.
  return follow::to_row(undone, query.interrupted, query.row) ? Search::kFound : Search::kDamaged;
}

}  // namespace stillpoint
