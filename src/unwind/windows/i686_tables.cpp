// Where the rules of native code come from on 32-bit Windows. mingw's modules have an .eh_frame
// with no index. Other compilers' have nothing, and are crossed by their frame pointers.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string_view>

#include "os/windows/pe_image.hpp"
#include "unwind/other_tables.hpp"
#include "unwind/windows/stack_probe.hpp"

namespace stillpoint {
namespace {

using dwarf::Rule;
using dwarf::Search;
using namespace std::string_view_literals;

constexpr Address kWord = sizeof(Address);

constinit os::NtdllExport exception_dispatcher("KiUserExceptionDispatcher");
constexpr std::size_t kDispatcherBytes = 64;  // Its calls come within these.

bool holds(AddressRange section, Address address, std::string_view bytes) {
  return section.contains(AddressRange{address, address + bytes.size()}) &&
         std::string_view(pointer_to<const char>(address), bytes.size()) == bytes;
}

// Rules for a CONTEXT whose address is on the stack at `depth`, or at the very top if that is zero.
constexpr auto rules_for_context_at(std::uint8_t depth) {
  enum : std::uint8_t {
    kLoad = 0x06,
    kByte = 0x08,
    kCopy = 0x12,
    kDrop = 0x13,
    kAdd = 0x22,
    kSkipUnlessZero = 0x28,
    kFromSp = 0x70 + cpu::kStackPointer,
  };
  constexpr std::uint8_t kOffsets[cpu::kRegisterCount] = {
      offsetof(CONTEXT, Eax), offsetof(CONTEXT, Ecx), offsetof(CONTEXT, Edx),
      offsetof(CONTEXT, Ebx), offsetof(CONTEXT, Esp), offsetof(CONTEXT, Ebp),
      offsetof(CONTEXT, Esi), offsetof(CONTEXT, Edi), offsetof(CONTEXT, Eip)};
  std::array<std::array<std::uint8_t, 17>, cpu::kRegisterCount> rules{};
  for (std::uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
    // clang-format off
    rules[number] = {dwarf::kExpression, number, 14,
                     kFromSp, depth, kLoad,
                     kCopy, kSkipUnlessZero, 4, 0, kDrop, kFromSp, 0, kLoad,
                     kByte, kOffsets[number], kAdd};
    // clang-format on
  }
  return rules;
}

// It begins with the addresses of the record and the CONTEXT on the stack, and pushes both again
// for a call. Afterwards it may pass the CONTEXT and a zero to NtContinue.
Search describe_dispatcher(AddressRange section, RowQuery& query) {
  static constexpr auto kUsualRules = rules_for_context_at(kWord);
  static constexpr auto kRulesBetweenPushes = rules_for_context_at(0);
  const bool is_at_last_push =
      query.interrupted && (holds(section, query.pc, "\xff\x74\x24\x04\xe8"sv) ||
                            holds(section, query.pc, "\x53\xe8"sv));
  query.fde.code = {query.pc, query.pc + 1};
  query.fde.instructions =
      AddressRange::of(is_at_last_push ? &kRulesBetweenPushes : &kUsualRules, sizeof kUsualRules);
  query.fde.cie.is_signal_frame = true;
  return dwarf::find_row(query.fde, query.pc, query.row) ? Search::kFound : Search::kDamaged;
}

// push ebp; mov ebp, esp
bool is_prologue(AddressRange section, Address address) {
  return holds(section, address, "\x55\x8b\xec"sv) || holds(section, address, "\x55\x89\xe5"sv);
}

// How many words a function has pushed, at an instruction where it has no frame pointer of its own.
// The system's calls stop at a `ret`.
std::optional<unsigned> words_outside_frame(AddressRange section, Address pc) {
  const bool is_patch_point = holds(section, pc, "\x8b\xff"sv) && is_prologue(section, pc + 2);
  const bool is_import_jump = holds(section, pc, "\xff\x25"sv);
  const bool is_return = holds(section, pc, "\xc3"sv) || holds(section, pc, "\xc2"sv);
  if (is_prologue(section, pc) || is_patch_point || is_import_jump || is_return) return 0;
  if (is_prologue(section, pc - 1)) return 1;

  return words_of_stack_probe(pc, [&](Address from, auto& bytes) {
    const bool is_there = section.contains(from) && section.end - from >= sizeof bytes;
    if (is_there) std::memcpy(bytes, pointer_to(from), sizeof bytes);
    return is_there;
  });
}

void follow_frame_pointer(AddressRange section, RowQuery& query) {
  dwarf::Row& row = query.row;
  query.may_cache = false;
  row.rule[cpu::kInstructionPointer] = Rule::kAtOffset;
  row.operand[cpu::kInstructionPointer] = -kWord;
  if (const std::optional words =
          query.interrupted ? words_outside_frame(section, query.pc) : std::nullopt) {
    row.cfa_register = cpu::kStackPointer;
    row.cfa_offset = (*words + 1) * kWord;
    return;
  }
  row.cfa_register = cpu::kFramePointer;
  row.cfa_offset = 2 * kWord;
  // Nothing says where a function's body keeps the others.
  if (!query.interrupted || !is_prologue(section, query.pc - 3)) {
    for (const unsigned number : cpu::kPreserved) row.rule[number] = Rule::kUndefined;
  }
  row.rule[cpu::kFramePointer] = Rule::kAtOffset;
  row.operand[cpu::kFramePointer] = -2 * kWord;
}

}  // namespace

Search find_other_row(RowQuery& query) {
  if (query.module == nullptr) return Search::kAbsent;
  const os::PeImage image(query.module->bias());
  // Before the table, since Wine's describes it as an ordinary function.
  if (const Address dispatcher = exception_dispatcher.address();
      query.pc - dispatcher < kDispatcherBytes &&
      image.last_export_in({dispatcher + 1, query.pc + 1}).empty()) {
    return describe_dispatcher(image.section_at(query.pc), query);
  }
  if (const AddressRange table = image.eh_frame(); !table.empty()) {
    const Search search = dwarf::scan_for_fde(table, table.begin, query.pc, query.fde);
    if (search == Search::kDamaged) return search;
    if (search == Search::kFound) {
      return dwarf::find_row(query.fde, query.pc, query.row) ? search : Search::kDamaged;
    }
    query.fde = {dwarf::standard_cie(), {}, {}};
  }
  follow_frame_pointer(image.section_at(query.pc), query);
  return Search::kFound;
}

}  // namespace stillpoint
