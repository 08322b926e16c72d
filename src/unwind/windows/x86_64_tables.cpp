// Where the rules of native code come from on Windows x64.
#include <algorithm>
#include <cstring>

#include "os/windows/pe_image.hpp"
#include "os/windows/regions.hpp"
#include "unwind/other_tables.hpp"
#include "unwind/windows/dynamic_tables.hpp"
#include "unwind/windows/unwind_info.hpp"
#include "windows_facts.hpp"

namespace stillpoint {
namespace {

using dwarf::Search;

constinit os::NtdllExport exception_dispatcher("KiUserExceptionDispatcher");
constinit os::NtdllExport table_list_head("RtlGetFunctionTableListHead");

// It asks first, because even a copy by the kernel would use up a guard page.
std::size_t copy_volatile(Address from, void* to, std::size_t bytes) {
  Address end = from;
  os::all_regions({from, from + bytes}, [&](const os::Region& region) {
    if (region.is_readable()) end = std::min(region.range.end, from + bytes);
    return region.is_readable();
  });
  return ReadProcessMemory(GetCurrentProcess(), pointer_to(from), to, end - from, nullptr) != 0
             ? end - from
             : 0;
}

// It runs with its stack pointer at a CONTEXT, which holds more registers than its table names.
void describe_dispatcher(RowQuery& query) {
  query.fde.cie.is_signal_frame = true;
  query.row.cfa_register = cpu::kStackPointer;
  query.row.cfa_offset = sizeof(CONTEXT);
  for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
    query.row.rule[number] = dwarf::Rule::kAtOffset;
    query.row.operand[number] = cpu::kSignalFrameSlot[number] * sizeof(Address) - sizeof(CONTEXT);
  }
}

Search find_in_module(const os::PeImage& image, RowQuery& query) {
  AddressRange section;
  const auto copy = [&](Address from, void* to, std::size_t bytes) {
    if (!section.contains(from)) section = image.section_at(from);
    bytes = std::min(bytes, AddressRange{from, section.end}.size());
    std::memcpy(to, pointer_to(from), bytes);
    return bytes;
  };
  const AddressRange entries = image.directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION);
  const win64::FunctionTable table{image.range().begin, entries.begin,
                                   entries.size() / sizeof(win64::FunctionEntry), true, copy};

  win64::FunctionEntry entry{};
  if (table.base == os::PeImage::ntdll().range().begin &&
      find_entry(table, query.pc, entry) == Search::kFound &&
      table.base + entry.begin == exception_dispatcher.address()) {
    describe_dispatcher(query);
    return Search::kFound;
  }
  return find_row(table, query);
}

}  // namespace

Search find_other_row(RowQuery& query) {
  if (const cpu::ResumeRules& resume = cpu::stillpoint_resume_rules;
      resume.code.contains(query.pc)) {
    query.fde.code = resume.code;
    query.fde.instructions = resume.instructions;
    query.fde.cie.is_signal_frame = true;
    return dwarf::find_row(query.fde, query.pc, query.row) ? Search::kFound : Search::kDamaged;
  }
  if (query.module != nullptr) return find_in_module(os::PeImage(query.module->bias()), query);

  const auto list_head = reinterpret_cast<Address (*)()>(table_list_head.address());
  if (list_head == nullptr) return Search::kAbsent;
  const os::LastErrorKept kept;
  return win64::find_dynamic_row(list_head(), copy_volatile, query);
}

}  // namespace stillpoint
