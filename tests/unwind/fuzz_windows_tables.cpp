// Feeds arbitrary bytes to the reader of Windows x64's tables, and each row that it finds to the
// writer. It passes if nothing crashes or hangs, and if what was written reads back the same.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "unwind/windows/dynamic_tables.hpp"
#include "unwind/windows/unwind_info.hpp"

namespace stillpoint {
namespace {

using dwarf::Row;
using dwarf::Rule;
using dwarf::Search;

void require(bool condition) {
  if (!condition) std::abort();
}

// Memory that is `bytes` from address zero, and nothing else.
auto reader_of(std::span<const std::uint8_t> bytes) {
  return [bytes](Address from, void* to, std::size_t count) -> std::size_t {
    if (from >= bytes.size()) return 0;
    count = std::min(count, bytes.size() - from);
    std::memcpy(to, &bytes[from], count);
    return count;
  };
}

void write_and_read_back(const Row& row) {
  constexpr std::uint32_t kEmptyInfo = sizeof(win64::FunctionEntry);
  constexpr std::uint32_t kInfo = kEmptyInfo + sizeof(win64::InfoHeader);
  constexpr std::uint32_t kCode = 1000;
  std::uint8_t image[256];
  dwarf::ByteWriter out(image);
  out.write(win64::FunctionEntry{kCode, kCode + 1, kInfo});
  out.write(std::uint32_t{1});
  if (!win64::write_info(row, {kCode, kCode + 1, kEmptyInfo}, out)) return;
  require(out.size() <= sizeof image);

  Row again;
  dwarf::Fde fde;
  RowQuery query{nullptr, kCode, false, again, fde};
  require(win64::find_row({0, 0, 1, true, reader_of({image, out.size()})}, query) ==
          Search::kFound);
  require(again.cfa_register == row.cfa_register && again.cfa_offset == row.cfa_offset);
  for (const unsigned number : cpu::kPreserved) {
    require(again.rule[number] == row.rule[number]);
    require(row.rule[number] != Rule::kAtOffset || again.operand[number] == row.operand[number]);
  }
}

void read_at(Address pc, bool interrupted, auto find) {
  Row row;
  dwarf::Fde fde;
  RowQuery query{nullptr, pc, interrupted, row, fde};
  if (find(query) != Search::kFound) return;
  require(row.cfa_register < cpu::kRegisterCount);
  require(row.rule[cpu::kInstructionPointer] == Rule::kAtOffset);
  if (!fde.cie.is_signal_frame) write_and_read_back(row);
}

void fuzz(std::span<const std::uint8_t> bytes) {
  if (bytes.empty()) return;
  const auto copy = reader_of(bytes);
  const win64::FunctionTable table{0, 0, std::size_t{1} + bytes.back() % 4, bytes.back() < 128,
                                   copy};
  for (Address pc = 0; pc < std::min<std::size_t>(bytes.size(), 96); ++pc) {
    read_at(pc, pc % 4 != 0, [&](RowQuery& query) { return win64::find_row(table, query); });
  }
  read_at(bytes.back(), true,
          [&](RowQuery& query) { return win64::find_dynamic_row(0, copy, query); });
}

}  // namespace
}  // namespace stillpoint

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  stillpoint::fuzz({data, size});
  return 0;
}
