// Rules of native code that no .eh_frame_hdr leads to. A port that has such tables translates them
// into a row, and names its source file in STILLPOINT_OTHER_TABLES.
#pragma once

#include <stillpoint/address.hpp>

#include "os/module_lookup.hpp"
#include "unwind/cfa_program.hpp"

namespace stillpoint {

struct RowQuery {
  const os::LoadedModule* module;  // Null if the code is in none.
  Address pc;
  bool interrupted;  // `pc` begins an instruction. Otherwise it is the last byte of a call.

  dwarf::Row& row;  // Comes empty.
  // Of this the engine reads `cie`, which comes as standard_cie(), and the bounds of any
  // expressions that the row names.
  dwarf::Fde& fde;
  // To be cleared if the row follows from more than `pc` and the module: from `interrupted`, say.
  bool may_cache = true;
};

// No lock, no allocation, and no fault whatever the tables hold.
dwarf::Search find_other_row(RowQuery& query);

// Only where cpu::kLoaderHasFalseRules. Here the row and `fde` come as .eh_frame has them.
void correct_row(RowQuery& query);

}  // namespace stillpoint
