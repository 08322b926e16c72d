// The linker gives no rules for the stubs that it makes, nor glibc for a new thread's first frame.
// Stubs are known by their code, which makes no frame on its way to a jump through r12.
#include <algorithm>

#include "unwind/other_tables.hpp"
#include "unwind/stack_memory.hpp"

namespace stillpoint {
namespace {

constexpr std::uint32_t kFindOwnAddress = 0x429f0005;  // bcl 20, 31, . + 4
constexpr std::uint32_t kRestoreLink = 0x7c0803a6;     // mtlr r0
constexpr std::uint32_t kAimAtR12 = 0x7d8903a6;        // mtctr r12
constexpr std::uint32_t kJump = 0x4e800420;            // bctr
constexpr std::size_t kLongestStubBytes = 64;

bool prepares_jump(std::uint32_t word) {
  // std r2, 24(r1); and what lazy binding begins with: mflr r0, mflr r11, subf, add, srdi.
  constexpr std::uint32_t kWhole[] = {0xf8410018,      0x7c0802a6,   0x7d6802a6,
                                      0x7d8b6050,      0x7d605a14,   0x7800f082,
                                      kFindOwnAddress, kRestoreLink, kAimAtR12};
  // addis and ld into r12; ld r0, ld r11 and addi r0. Each has a number in its lower half.
  constexpr std::uint32_t kUpper[] = {0x3d82, 0x3d8c, 0xe982, 0xe98b,
                                      0xe98c, 0xe80b, 0xe96b, 0x380c};
  return std::ranges::count(kWhole, word) + std::ranges::count(kUpper, word >> 16) != 0;
}

}  // namespace

dwarf::Search find_other_row(RowQuery& query) {
  if (query.module == nullptr) return dwarf::Search::kAbsent;
  if (!query.interrupted) {
    const std::string_view name = query.module->symbol_at(query.pc);
    if (name != "clone" && name != "__clone") return dwarf::Search::kAbsent;
    query.row.rule[cpu::kLr] = dwarf::Rule::kUndefined;
    return dwarf::Search::kFound;
  }
  const AddressRange code = query.module->segment_at(query.pc);
  const auto word_at = [code](Address at) {
    return code.contains(at) && code.end - at >= 4 ? load_unchecked<std::uint32_t>(at) : 0;
  };

  Address at = query.pc;
  // Each function that is not yet bound has a lone branch to the common code.
  if (const std::uint32_t word = word_at(at); (word & 0xfc000003) == 0x48000000) {
    at += static_cast<std::int32_t>(word << 6) >> 6;
    if (word_at(at + 4) != kFindOwnAddress) return dwarf::Search::kAbsent;
  }
  for (const Address end = at + kLongestStubBytes; at < end && prepares_jump(word_at(at));) at += 4;
  if (word_at(at) != kJump || (word_at(at - 4) != kAimAtR12 && word_at(at - 8) != kAimAtR12)) {
    return dwarf::Search::kAbsent;
  }

  query.row.cfa_register = cpu::kStackPointer;
  if (word_at(query.pc - 4) == kFindOwnAddress || word_at(query.pc) == kRestoreLink) {
    query.row.rule[cpu::kLr] = dwarf::Rule::kInRegister;
    query.row.operand[cpu::kLr] = cpu::kR0;
  }
  return dwarf::Search::kFound;
}

// glibc's resolver does not say that its frame is gone when it jumps to the function.
void correct_row(RowQuery& query) {
  constexpr std::uint32_t kPopFrame = 0x38210000;  // addi r1, r1, a positive number
  if (query.interrupted &&
      query.module->segment_at(query.pc).contains({query.pc - 4, query.pc + 4}) &&
      load_unchecked<std::uint32_t>(query.pc) == kJump &&
      (load_unchecked<std::uint32_t>(query.pc - 4) & 0xffff8000) == kPopFrame) {
    query.row = {};
    query.row.cfa_register = cpu::kStackPointer;
  }
}

}  // namespace stillpoint
