// The function tables that other compilers of generated code have given to the system.
//
// RtlLookupFunctionEntry takes a lock, so this reads the list that ntdll keeps for debuggers. That
// may change or be freed meanwhile, so every byte is copied by a call that cannot fault.
#pragma once

#include <stillpoint/address.hpp>

#include <cstdint>

#include "unwind/windows/unwind_info.hpp"

namespace stillpoint::win64 {

// The start of DYNAMIC_FUNCTION_TABLE.
struct DynamicTable {
  enum class Type : std::uint32_t { kSorted, kUnsorted, kCallback, kGrowable };

  Address next;
  Address previous;
  Address entries;
  std::uint64_t time_stamp;
  AddressRange code;
  Address base;
  Address callback[3];
  Type type;
  std::uint32_t count;
};

// `head` is that of a ring. A table that is made on demand by a callback counts as absent.
inline dwarf::Search find_dynamic_row(Address head, CopyBytes copy, RowQuery& query) {
  constexpr unsigned kMaxTables = 1 << 20;
  DynamicTable table{};
  if (copy(head, &table.next, sizeof table.next) != sizeof table.next)
    return dwarf::Search::kAbsent;
  // Each must point back at the one before, which a table that was freed meanwhile seldom does.
  Address previous = head;
  for (unsigned left = kMaxTables; table.next != head && left != 0; --left) {
    const Address at = table.next;
    if (copy(at, &table, sizeof table) != sizeof table || table.previous != previous) break;
    previous = at;
    if (!table.code.contains(query.pc)) continue;
    if (table.type == DynamicTable::Type::kCallback) break;
    const bool is_sorted = table.type != DynamicTable::Type::kUnsorted;
    return find_row({table.base, table.entries, table.count, is_sorted, copy}, query);
  }
  return dwarf::Search::kAbsent;
}

}  // namespace stillpoint::win64
