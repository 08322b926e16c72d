// GetWriteWatch. The system keeps the record from the moment a page is reserved and never loses
// it, and a first write costs nothing that unprotecting could spare.
//
// Wine plays it with a signal for each first write, which costs more than generations save. So
// there it counts as a sandbox, and is used only on request.
#include <stillpoint/written_pages.hpp>

#include <stillpoint/memory.hpp>

#include <array>

#include "os/windows/placed_pages.hpp"
#include "os/windows/win32.hpp"

namespace stillpoint {
namespace {

bool report_written(AddressRange range, DWORD flags, const WrittenPages::Visitor& visit) {
  std::array<void*, 256> pages;
  for (ULONG_PTR count = pages.size(); count == pages.size() && !range.empty();) {
    DWORD page_bytes = 0;
    if (GetWriteWatch(flags, pointer_to(range.begin), range.size(), pages.data(), &count,
                      &page_bytes) != 0) {
      return false;
    }
    for (std::size_t next = 0; next < count;) {
      AddressRange run = AddressRange::of(pages[next++], page_bytes);
      for (; next < count && address_of(pages[next]) == run.end; ++next) run.end += page_bytes;
      visit(run);
      range.begin = run.end;
    }
  }
  return true;
}

}  // namespace

void WrittenPages::prepare(AddressRange range, bool even_in_sandbox) {
  if (even_in_sandbox || !os::under_wine()) os::record_writes_in(range);
}

const char* WrittenPages::open(bool even_in_sandbox) {
  if (!even_in_sandbox && os::under_wine()) return "Wine records writes too slowly";
  process_ = 1;
  return nullptr;
}

void WrittenPages::close() { process_ = 0; }
bool WrittenPages::is_intact() { return process_ != 0; }

bool WrittenPages::watch(AddressRange range) {
  return os::in_each_unit(range, [](AddressRange part) {
    return report_written({part.begin, part.begin + page_size()}, 0, [](AddressRange) {});
  });
}

bool WrittenPages::scan(AddressRange range, bool protects, const Visitor* visit) {
  return os::in_each_unit(range, [&](AddressRange part) {
    if (visit == nullptr) return ResetWriteWatch(pointer_to(part.begin), part.size()) == 0;
    return report_written(part, protects ? WRITE_WATCH_FLAG_RESET : 0, *visit);
  });
}

bool WrittenPages::find_written(AddressRange range, Visitor visit) {
  return scan(range, false, &visit);
}

bool WrittenPages::take_written(AddressRange range, Visitor visit) {
  return scan(range, true, &visit);
}

bool WrittenPages::protect(AddressRange range) { return scan(range, true, nullptr); }

void WrittenPages::unprotect(AddressRange) {}

}  // namespace stillpoint
