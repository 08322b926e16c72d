// The DWARF expressions that call frame instructions may hold.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/unwind.hpp>

#include <optional>

#include "unwind/stack_memory.hpp"

namespace stillpoint::dwarf {

struct Evaluation {
  Address value = 0;
  WalkEnd failure = WalkEnd::kNone;
};

// Runs `code` for a bounded number of steps, with `pushed` on its stack to begin with.
Evaluation evaluate(AddressRange code, const SavedRegisters& registers, StackMemory& memory,
                    std::optional<Address> pushed);

}  // namespace stillpoint::dwarf
