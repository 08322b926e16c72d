// Compilers for RISC-V and MIPS long made no unwind tables for C, so most of the C library has
// none. Such code is followed.

#include "unwind/follow/rows.hpp"

#include <sys/auxv.h>

#include "unwind/risc/decoder.hpp"

namespace stillpoint {
namespace {

using follow::Path;

constexpr std::size_t kStartCodeBytes = 128;
constexpr std::size_t kLongestFunction = 16 << 10;
constexpr unsigned kMaxPrologues = 8;

// For a function that never returns. It begins at a prologue from which the instruction is reached.
bool follow_from_prologue(const Path& start, RowQuery& query) {
  const auto decode = [](Path& path) { return risc::step(path); };
  const Address lowest = start.pc - std::min(start.pc - start.code.begin, kLongestFunction);
  unsigned tried = 0;
  for (Address entry = start.pc - 2; entry >= lowest && tried < kMaxPrologues; entry -= 2) {
    if (!risc::opens_frame(start, entry)) continue;
    ++tried;
    Path path = start;
    if (follow::follow_from_entry(path, entry, decode, query) &&
        (query.row.rule[cpu::kLinkRegister] == dwarf::Rule::kAtOffset ||
         (query.interrupted && path.calls == 0))) {
      return true;
    }
  }
  return false;
}

}  // namespace

dwarf::Search find_other_row(RowQuery& query) {
  if (query.module == nullptr) return dwarf::Search::kAbsent;
  if (query.pc - getauxval(AT_ENTRY) < kStartCodeBytes && !query.interrupted) {
    query.row.rule[cpu::kReturnColumn] = dwarf::Rule::kUndefined;
    return dwarf::Search::kFound;
  }
  const Path start{follow::Machine(cpu::kStackPointer), query.module->segment_at(query.pc),
                   query.interrupted ? query.pc : query.pc + 1};
  if (!start.code.contains(query.pc)) return dwarf::Search::kAbsent;

  // A path that runs on from a call that never returns has lost the return address, and is refused.
  const auto decode = [](Path& path) { return risc::step(path); };
  const auto is_aligned = [](const Path& path) {
    return path.machine.sp().offset % std::int32_t{cpu::kStackAlignment} == 0;
  };
  Path path = start;
  const bool found = follow::follow_to_return(path, decode, is_aligned, query) ||
                     follow_from_prologue(start, query);
  return found ? dwarf::Search::kFound : dwarf::Search::kAbsent;
}

// glibc's resolver has a record with nothing in it, as only a function with no frame should.
void correct_row(RowQuery& query) {
  const AddressRange rules = query.fde.instructions;
  const std::span bytes(pointer_to<const std::uint8_t>(rules.begin), rules.size());
  if (std::ranges::any_of(bytes, [](std::uint8_t byte) { return byte != dwarf::kNop; })) return;
  const dwarf::Row stated = std::exchange(query.row, {});
  if (find_other_row(query) != dwarf::Search::kFound) query.row = stated;
}

}  // namespace stillpoint
