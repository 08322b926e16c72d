// Gives the system a function table for registered code.
//
// Generated code need not keep to the ABI's forms of prologue and epilogue, so each row becomes an
// entry of its own, with a prologue of no length. All of a function's are chained to one empty
// entry, which tells the system that a jump from one to another is not a tail call.
#include <algorithm>
#include <cstdint>

#include "os/code_observers.hpp"
#include "os/windows/near_memory.hpp"
#include "os/windows/win32.hpp"
#include "unwind/windows/unwind_info.hpp"

namespace stillpoint::os {
namespace {

using win64::FunctionEntry;

// The entries are followed by what they point at.
class TableWriter {
 public:
  // Only measures.
  TableWriter() = default;
  TableWriter(const TableWriter& measured, std::uint8_t* memory, Address base)
      : base_(base),
        first_info_(address_of(memory) + measured.entries_.size()),
        entries_({memory, measured.entries_.size()}),
        infos_({memory + measured.entries_.size(), measured.infos_.size()}) {}

  bool write(AddressRange eh_frame) {
    dwarf::Fde fde;
    Address position = eh_frame.begin;
    while (dwarf::next_fde(eh_frame, position, fde) == dwarf::Search::kFound) {
      if (!write(fde)) return false;
    }
    return true;
  }

  std::size_t count() const { return entries_.size() / sizeof(FunctionEntry); }
  std::size_t bytes() const { return entries_.size() + infos_.size(); }

 private:
  bool write(const dwarf::Fde& fde) {
    // The system would not call a personality routine that was made for DWARF.
    if (fde.cie.personality != 0 || fde.cie.is_signal_frame) return false;
    const FunctionEntry primary = entry_for(fde.code);
    win64::InfoHeader empty{};
    empty.version = 1;
    infos_.write(empty);
    return dwarf::for_each_row(fde, [&](AddressRange code, const dwarf::Row& row) {
      entries_.write(entry_for(code));
      return win64::write_info(row, primary, infos_);
    });
  }

  FunctionEntry entry_for(AddressRange code) const {
    const auto offset = [this](Address at) { return static_cast<std::uint32_t>(at - base_); };
    return {offset(code.begin), offset(code.end), offset(first_info_ + infos_.size())};
  }

  Address base_ = 0;
  Address first_info_ = 0;
  dwarf::ByteWriter entries_{{}};
  dwarf::ByteWriter infos_{{}};
};

constinit NearMemory table_memory;

}  // namespace

bool load_exception_runtime() { return true; }

CodeStatus show_to_exceptions(const ObservedCode& code, void*& record) {
  TableWriter measure;
  if (!measure.write(code.eh_frame)) return CodeStatus::kUnfitForExceptions;
  if (measure.count() == 0) return CodeStatus::kOk;
  void* memory = table_memory.allocate(measure.bytes(), code.range);
  if (memory == nullptr) return CodeStatus::kOutOfMemory;

  const Address base = std::min(address_of(memory), code.range.begin);
  TableWriter(measure, static_cast<std::uint8_t*>(memory), base).write(code.eh_frame);
  auto* entries = static_cast<FunctionEntry*>(memory);
  std::ranges::sort(entries, entries + measure.count(), {}, &FunctionEntry::begin);
  if (RtlAddFunctionTable(static_cast<RUNTIME_FUNCTION*>(memory),
                          static_cast<DWORD>(measure.count()), base) == 0) {
    table_memory.release(memory);
    return CodeStatus::kOutOfMemory;
  }
  record = memory;
  return CodeStatus::kOk;
}

void hide_from_exceptions(void* record) {
  RtlDeleteFunctionTable(static_cast<RUNTIME_FUNCTION*>(record));
  table_memory.release(record);
}

}  // namespace stillpoint::os
