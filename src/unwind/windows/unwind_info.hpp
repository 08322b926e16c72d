// The unwind tables of Windows x64 (.pdata and .xdata), read as rows and written from them.
//
// This is only the format, so it builds on any x86-64 system and is fuzzed where there is a fuzzer.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstddef>
#include <cstdint>

#include "unwind/byte_writer.hpp"
#include "unwind/other_tables.hpp"

namespace stillpoint::win64 {

// RUNTIME_FUNCTION. Each field is an offset from its table's base.
struct FunctionEntry {
  std::uint32_t begin;
  std::uint32_t end;
  std::uint32_t info;
};

// The head of an UNWIND_INFO. Its codes follow, two bytes a slot, the prologue's last step first.
struct InfoHeader {
  std::uint8_t version : 3;
  std::uint8_t flags : 5;
  std::uint8_t prologue_bytes;
  std::uint8_t slot_count;
  std::uint8_t frame_register : 4;  // Zero for none.
  std::uint8_t frame_offset : 4;    // In kFrameUnit, from the frame's base up to that register.
};
inline constexpr std::uint8_t kChained = 4;  // A flag: a FunctionEntry follows, with more codes.
inline constexpr unsigned kFrameUnit = 16;

enum Operation : std::uint8_t {
  kPush = 0,
  kAllocateLarge = 1,
  kAllocateSmall = 2,
  kSetFrame = 3,
  kSave = 4,
  kSaveFar = 5,
  kEpilogue = 6,
  kSaveVector = 8,
  kSaveVectorFar = 9,
  kMachineFrame = 10,
};

// DWARF's column for each register, in the order of the instruction set's own numbers.
inline constexpr std::uint8_t kGeneralColumns[16] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
inline constexpr unsigned kFirstVectorColumn = 17;

// Returns how many of the bytes were readable.
using CopyBytes = FunctionRef<std::size_t(Address from, void* to, std::size_t bytes)>;

struct FunctionTable {
  Address base;
  Address entries;
  std::size_t count;
  bool is_sorted;
  CopyBytes copy;  // Every byte of table or code comes through this.
};

dwarf::Search find_entry(const FunctionTable& table, Address pc, FunctionEntry& entry);

// Exact at every instruction. Interrupted code that has no entry is a leaf, as the ABI has it.
dwarf::Search find_row(const FunctionTable& table, RowQuery& query);

// Writes an UNWIND_INFO that holds all through its range and is chained to `primary`. False if
// the format cannot say what the row does.
bool write_info(const dwarf::Row& row, const FunctionEntry& primary, dwarf::ByteWriter& out);

}  // namespace stillpoint::win64
