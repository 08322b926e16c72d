// From code to a row of rules, for this CPU.
#pragma once

#include "unwind/follow/paths.hpp"
#include "unwind/other_tables.hpp"

namespace stillpoint::follow {

// For a path that has returned. False unless it says where the caller's frame and address are.
bool to_row(const Path& path, bool interrupted, dwarf::Row& row);

// Each fills the query's row, or returns false. `path` stands at the query's instruction, or just
// after its call.
bool follow_to_return(Path& path, Decoder decode, FunctionRef<bool(const Path&)> is_plausible,
                      RowQuery& query);
// For a function that never returns. Its start must be known.
bool follow_from_entry(Path& path, Address entry, Decoder decode, RowQuery& query);

}  // namespace stillpoint::follow
