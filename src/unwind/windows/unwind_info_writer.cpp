#include <algorithm>
#include <cstdint>

#include "unwind/windows/unwind_info.hpp"

namespace stillpoint::win64 {
namespace {

using dwarf::Rule;

constexpr std::int64_t kSlotBytes = sizeof(Address);
constexpr std::int64_t kLargestFrameOffset = std::int64_t{15} * kFrameUnit;

unsigned machine_number(unsigned column) {
  if (column >= kFirstVectorColumn) return column - kFirstVectorColumn;
  return static_cast<unsigned>(std::ranges::find(kGeneralColumns, column) - kGeneralColumns);
}

void write_code(Operation operation, unsigned detail, dwarf::ByteWriter& out) {
  out.byte(0);  // Done before the first instruction.
  out.byte(operation | detail << 4);
}

}  // namespace

bool write_info(const dwarf::Row& row, const FunctionEntry& primary, dwarf::ByteWriter& out) {
  const bool has_frame = row.cfa_register != cpu::kStackPointer;
  if (row.cfa_expression != 0 || row.cfa_offset < kSlotBytes || row.cfa_offset > INT32_MAX ||
      row.cfa_offset % kSlotBytes != 0 || row.rule[cpu::kInstructionPointer] != Rule::kAtOffset ||
      row.operand[cpu::kInstructionPointer] != static_cast<Address>(-kSlotBytes) ||
      (has_frame &&
       (row.cfa_register >= cpu::kInstructionPointer || !cpu::is_preserved(row.cfa_register)))) {
    return false;
  }
  const auto height_of = [&](unsigned number) {
    return static_cast<std::int64_t>(row.cfa_offset + row.operand[number]);
  };

  // Saves count upwards from the frame's base, which may lie a little below a frame register.
  std::int64_t base = 0;
  for (const unsigned number : cpu::kPreserved) {
    const Rule rule = row.rule[number];
    if (rule == Rule::kUnspecified || rule == Rule::kUnchanged) continue;
    if (rule != Rule::kAtOffset || height_of(number) > INT32_MAX) return false;
    if (has_frame) base = std::min(base, height_of(number) & -std::int64_t{kFrameUnit});
  }
  if (base < -kLargestFrameOffset) return false;

  const std::size_t start = out.size();
  out.write(InfoHeader{});
  if (has_frame) write_code(kSetFrame, 0, out);  // First, while the register is still the frame's.
  for (const unsigned number : cpu::kPreserved) {
    // Nothing survives below the stack pointer, so a register that is said to be there was popped.
    if (row.rule[number] != Rule::kAtOffset || cpu::is_upper_half(number)) continue;
    if (height_of(number) < base) continue;
    const unsigned column = cpu::kColumns[number];
    write_code(column < kFirstVectorColumn ? kSaveFar : kSaveVectorFar, machine_number(column),
               out);
    out.write(static_cast<std::uint32_t>(height_of(number) - base));
  }
  write_code(kAllocateLarge, 1, out);
  out.write(static_cast<std::uint32_t>(row.cfa_offset - kSlotBytes - base));

  InfoHeader info{};
  info.version = 1;
  info.flags = kChained;
  info.slot_count = static_cast<std::uint8_t>((out.size() - start - sizeof info) / 2);
  info.frame_register = has_frame ? machine_number(row.cfa_register) : 0;
  info.frame_offset = -base / kFrameUnit;
  out.patch(start, info);
  if (info.slot_count % 2 != 0) out.write(std::uint16_t{0});
  out.write(primary);
  return true;
}

}  // namespace stillpoint::win64
