// Takes arbitrary bytes for a module without tables, on RISC-V or MIPS, and asks for rules in it.
// It passes if nothing crashes, hangs or reads out of bounds, and the engine could use each row.
#include <cstdlib>

#include "unwind/other_tables.hpp"

namespace stillpoint {
namespace {

constinit AddressRange module_bytes;

void require(bool condition) {
  if (!condition) std::abort();
}

void ask(Address pc, bool interrupted) {
  const os::LoadedModule module;
  dwarf::Row row;
  dwarf::Fde fde;
  RowQuery query{&module, pc, interrupted, row, fde};
  if (find_other_row(query) != dwarf::Search::kFound) return;
  if (row.rule[cpu::kReturnColumn] == dwarf::Rule::kUndefined) return;
  require(row.cfa_register < cpu::kRegisterCount);
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    require(row.rule[number] != dwarf::Rule::kInRegister ||
            row.operand[number] < cpu::kRegisterCount);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
AddressRange os::LoadedModule::segment_at(Address address) const {
  return module_bytes.contains(address) ? module_bytes : AddressRange{};
}

}  // namespace stillpoint

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stillpoint;
  module_bytes = AddressRange::of(data, size);
  const Address middle = module_bytes.begin + size / 8 * 4;
  ask(middle, true);
  ask(middle - 1, false);
  ask(module_bytes.end - 1, false);
  return 0;
}
