// The unwind tables of ARM's exception ABI, which may be damaged.
//
// The index has an entry for each function, in order: its address, and either its instructions or
// where they are. The instructions undo the function's prologue, so they hold at calls but not
// within a prologue or an epilogue.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstdint>

#include "unwind/follow/paths.hpp"

namespace stillpoint::arm {

struct Exidx {
  AddressRange index;
  // The readable memory around an address, or nothing.
  FunctionRef<AddressRange(Address)> segment_at;
};

enum class Undone : std::uint8_t { kReturned, kNoEntry, kDamaged };

// Takes `path` from the call whose last byte is at `pc` to that function's return. With kNoEntry
// the path is left as it was.
Undone undo_prologue(const Exidx& tables, Address pc, follow::Path& path);

}  // namespace stillpoint::arm
