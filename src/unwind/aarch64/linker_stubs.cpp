// The linker gives no rules for the stubs that it makes: PLT entries and long branches. They are
// known by their code, which touches only x16 and x17 on its way to a jump through one of those.
// Only the PLT's first entry uses the stack.
#include "unwind/other_tables.hpp"
#include "unwind/stack_memory.hpp"

namespace stillpoint {
namespace {

constexpr std::uint32_t kPushLink = 0xa9bf7bf0;  // stp x16, x30, [sp, -16]!
constexpr std::uint32_t kJumpToX16 = 0xd61f0200;
constexpr std::uint32_t kJumpToX17 = 0xd61f0220;
constexpr std::size_t kLongestStubBytes = 24;

bool prepares_jump(std::uint32_t word) {
  return (word & 0x9f00001f) == 0x90000010 ||  // adrp x16
         (word & 0xffc003ff) == 0xf9400211 ||  // ldr x17, [x16, offset]
         (word & 0xffc003ff) == 0x91000210 ||  // add x16, x16, offset
         word == 0xd503245f ||                 // bti c
         word == 0xd503219f;                   // autia1716
}

}  // namespace

dwarf::Search find_other_row(RowQuery& query) {
  if (query.module == nullptr || !query.interrupted) return dwarf::Search::kAbsent;
  const AddressRange near = query.module->segment_at(query.pc).intersection(
      {query.pc - kLongestStubBytes, query.pc + kLongestStubBytes});
  const auto word_at = [near](Address at) {
    return near.contains({at, at + 4}) ? load_unchecked<std::uint32_t>(at) : 0;
  };

  Address last = query.pc;
  while (prepares_jump(word_at(last)) || word_at(last) == kPushLink) last += 4;
  if (word_at(last) != kJumpToX16 && word_at(last) != kJumpToX17) return dwarf::Search::kAbsent;
  Address before = query.pc - 4;
  while (prepares_jump(word_at(before))) before -= 4;

  query.row.cfa_register = cpu::kStackPointer;
  query.row.cfa_offset = word_at(before) == kPushLink ? 16 : 0;
  return dwarf::Search::kFound;
}

// glibc's resolver says that its return address lies above its frame, which shows that the frame is
// larger than it says. At its first instruction it says nothing yet.
void correct_row(RowQuery& query) {
  dwarf::Row& row = query.row;
  constexpr Address kPushedBytes = 16;
  constexpr Address kInstructionBytes = 4;
  const auto is_understated = [](const dwarf::Row& rules) {
    return rules.rule[cpu::kReturnColumn] == dwarf::Rule::kAtOffset &&
           rules.operand[cpu::kReturnColumn] + sizeof(Address) == kPushedBytes;
  };
  if (dwarf::Row next; query.pc == query.fde.code.begin &&
                       dwarf::find_row(query.fde, query.pc + kInstructionBytes, next) &&
                       is_understated(next)) {
    row = next;
  }
  if (!is_understated(row)) return;
  row.cfa_offset += kPushedBytes;
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    if (row.rule[number] == dwarf::Rule::kAtOffset) row.operand[number] -= kPushedBytes;
  }
  if (row.cfa_offset == 0) row.rule[cpu::kReturnColumn] = dwarf::Rule::kUnspecified;  // Popped.
}

}  // namespace stillpoint
