#include "unwind/other_tables.hpp"

namespace stillpoint {

dwarf::Search find_other_row(RowQuery& /*query*/) { return dwarf::Search::kAbsent; }

}  // namespace stillpoint
