// Position-independent code learns its own address by calling a two-instruction function. The
// linker keeps the copy from libc's start files, which has no rules.
#include <cstring>

#include "unwind/other_tables.hpp"

namespace stillpoint {
namespace {

constexpr std::size_t kThunkBytes = 4;

// mov (%esp), any register; ret
bool is_thunk(Address at, AddressRange code) {
  std::uint32_t bytes = 0;
  if (!code.contains({at, at + kThunkBytes})) return false;
  std::memcpy(&bytes, pointer_to(at), kThunkBytes);
  return (bytes & 0xffffc7ff) == 0xc324048b;
}

}  // namespace

// The caller has saved the register, if it is one that calls preserve.
dwarf::Search find_other_row(RowQuery& query) {
  if (query.module == nullptr || !query.interrupted) return dwarf::Search::kAbsent;
  const AddressRange code = query.module->segment_at(query.pc);
  const bool found = (is_thunk(query.pc, code) || is_thunk(query.pc - (kThunkBytes - 1), code)) &&
                     dwarf::find_row(query.fde, 0, query.row);
  return found ? dwarf::Search::kFound : dwarf::Search::kAbsent;
}

}  // namespace stillpoint
