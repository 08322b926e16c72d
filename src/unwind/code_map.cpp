#include "unwind/code_map.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/stop.hpp>
#include <stillpoint/sync.hpp>

#include <new>

#include "os/code_observers.hpp"
#include "os/module_lookup.hpp"
#include "os/threads.hpp"
#include "unwind/cfa_program.hpp"
#include "unwind/eh_frame.hpp"

namespace stillpoint {

constinit CodeMap code_map;

namespace {

constexpr std::size_t kMaxRulesBytes = std::size_t{16} << 20;

constinit Mutex writer_lock;
constinit CodeIndex* writer_index = nullptr;
constinit std::uint64_t last_serial = 0;
constinit std::atomic<bool> fork_is_guarded{false};

// A thread waits for it in a blocking region, since its holder may be stopped. It does not hold it
// while it leaves that region, which may take locks that a forking thread has taken first.
class [[nodiscard]] WriterLock {
 public:
  WriterLock() {
    if (!fork_is_guarded.load(std::memory_order_relaxed) && !fork_is_guarded.exchange(true)) {
      os::guard_fork([] { writer_lock.lock(); }, [] { writer_lock.unlock(); });
    }
    acquire();
  }
  ~WriterLock() { writer_lock.unlock(); }
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;

 private:
  static void acquire() {
    while (!writer_lock.try_lock()) run_blocking([] { const ScopedLock wait(writer_lock); });
  }
};

bool ensure_index() {
  if (writer_index != nullptr) return true;
  void* memory = map_pages(sizeof(CodeIndex));
  if (memory == nullptr) return false;
  writer_index = new (memory) CodeIndex;
  code_map.index.store(writer_index, std::memory_order_release);
  return true;
}

// Rewrites the functions of a ready-made table that lie inside `range`. False if the table is
// damaged or has none.
bool copy_functions(AddressRange table, AddressRange range, dwarf::ByteWriter& out) {
  dwarf::Fde fde;
  dwarf::Search search = dwarf::Search::kAbsent;
  Address position = table.begin;
  while (out.size() <= kMaxRulesBytes &&
         (search = dwarf::next_fde(table, position, fde)) == dwarf::Search::kFound) {
    if (fde.code.empty() || !range.contains(fde.code)) continue;
    dwarf::Fde moved = fde;
    moved.cie.pointer_encoding = dwarf::kOmitted;  // Refuses DW_CFA_set_loc, which cannot move.
    dwarf::Row row;
    if (!dwarf::find_row(moved, ~Address{0}, row)) return false;
    dwarf::write_fde(moved, out);
  }
  return search != dwarf::Search::kDamaged && out.size() != 0;
}

// Every kind of rules is kept as .eh_frame, which is what the other unwinders read too.
bool write_rules(const CodeDescription& code, dwarf::ByteWriter& out) {
  if (code.rules != nullptr) {
    if (code.rules->error() != nullptr || code.rules->extent() > code.range.size() ||
        !code.eh_frame.empty()) {
      return false;
    }
    const std::span instructions = code.rules->instructions();
    dwarf::write_fde({dwarf::standard_cie(), code.range,
                      AddressRange::of(instructions.data(), instructions.size())},
                     out);
  } else if (!code.eh_frame.empty()) {
    const auto table = AddressRange::of(code.eh_frame.data(), code.eh_frame.size());
    if (!copy_functions(table, code.range, out)) return false;
  }
  dwarf::write_terminator(out);
  return true;
}

// The rules are written before the lock is taken. If they did not fit, that has measured them.
struct Draft {
  std::uint8_t bytes[256];
  std::size_t size;
};

std::size_t payload_size(const CodeDescription& code, const Draft& rules) {
  return rules.size + code.name.size() + 1;
}

void fill(CodeEntry& entry, const CodeDescription& code, const Draft& rules) {
  entry.kind.set(code.kind);
  entry.visibility = code.visibility;
  entry.name_size.set(static_cast<std::uint16_t>(code.name.size()));
  entry.rules_size.set(static_cast<std::uint32_t>(rules.size));
  entry.begin.set(code.range.begin);
  entry.end.set(code.range.end);
  entry.serial.set(++last_serial);
  entry.user_data.set(code.user_data);
  entry.debugger_record = entry.exceptions_record = nullptr;
  dwarf::ByteWriter out({pointer_to<std::uint8_t>(entry.payload()), payload_size(code, rules)});
  if (rules.size <= sizeof rules.bytes) {
    out.bytes(AddressRange::of(rules.bytes, rules.size));
  } else {
    write_rules(code, out);
  }
  out.bytes(AddressRange::of(code.name.data(), code.name.size()));
  out.byte(0);
}

os::ObservedCode observed(const CodeEntry& entry) {
  const AddressRange rules{entry.payload(), entry.payload() + entry.rules_size.get()};
  return {entry.range(), {pointer_to<const char>(rules.end), entry.name_size.get()}, rules};
}

// A line in the profiler's map cannot be taken back, so it comes after all else that can fail.
CodeStatus announce(CodeEntry& entry) {
  if (entry.visibility.debugger) {
    entry.debugger_record = os::show_to_debugger(observed(entry));
    if (entry.debugger_record == nullptr) return CodeStatus::kOutOfMemory;
  }
  if (entry.visibility.exceptions) {
    const CodeStatus status = os::show_to_exceptions(observed(entry), entry.exceptions_record);
    if (status != CodeStatus::kOk) return status;
  }
  if (entry.visibility.profiler && !os::show_to_profiler(observed(entry))) {
    return CodeStatus::kNoProfilerMap;
  }
  return CodeStatus::kOk;
}

void erase(CodeEntry& entry) {
  if (entry.exceptions_record != nullptr) os::hide_from_exceptions(entry.exceptions_record);
  if (entry.debugger_record != nullptr) os::hide_from_debugger(entry.debugger_record);
  writer_index->erase(entry);
}

bool is_critical(Address ip) {
  const std::optional code = find_code(ip);
  return code && code->kind == CodeKind::kCritical;
}

CodeStatus add(const CodeDescription& code, const Draft& rules) {
  const WriterLock lock;
  if (!ensure_index()) return CodeStatus::kOutOfMemory;
  if (writer_index->overlaps(code.range)) return CodeStatus::kOverlap;
  CodeEntry* entry = writer_index->allocate(payload_size(code, rules));
  if (entry == nullptr) return CodeStatus::kOutOfMemory;
  fill(*entry, code, rules);
  if (!writer_index->insert(*entry)) return CodeStatus::kOutOfMemory;
  const CodeStatus status = announce(*entry);
  if (status != CodeStatus::kOk) erase(*entry);
  return status;
}

}  // namespace

CodeStatus register_code(const CodeDescription& code) {
  if (code.range.empty() || !CodeIndex::can_hold(code.range)) return CodeStatus::kBadRange;
  if (code.kind > CodeKind::kCritical) return CodeStatus::kBadKind;
  if (const CodeIndex* index = code_map.index.load(std::memory_order_acquire)) {
    index->prefetch(code.range);
  }
  Draft rules;
  dwarf::ByteWriter out(rules.bytes);
  if (!write_rules(code, out)) return CodeStatus::kBadRules;
  rules.size = out.size();
  if (rules.size > kMaxRulesBytes || code.name.size() > UINT16_MAX) return CodeStatus::kTooLarge;
  if (code.visibility.exceptions && !os::load_exception_runtime()) {
    return CodeStatus::kNoExceptionRuntime;
  }

  if (code.kind == CodeKind::kCritical) set_critical_code_test(is_critical);
  const CodeStatus status = add(code, rules);
  // After the entry is visible, so that a walk which reads the new epoch finds it.
  if (os::LoadedModule module; status == CodeStatus::kOk &&
                               (module.find(code.range.begin) || module.find(code.range.end - 1))) {
    code_map.module_epoch.fetch_add(1, std::memory_order_release);
  }
  return status;
}

bool unregister_code(Address begin) {
  const WriterLock lock;
  CodeEntry* entry = writer_index != nullptr ? writer_index->search(begin) : nullptr;
  if (entry == nullptr || entry->begin.get() != begin) return false;
  erase(*entry);
  return true;
}

std::optional<CodeInfo> find_code(Address address) {
  RegisteredCode code;
  if (!find_registered_code(address, code)) return std::nullopt;
  return code.info;
}

const char* describe(CodeStatus status) {
  switch (status) {
    case CodeStatus::kOk:
      return "registered";
    case CodeStatus::kBadRange:
      return "the range is empty or outside the address space";
    case CodeStatus::kBadKind:
      return "no such kind of code";
    case CodeStatus::kOverlap:
      return "the range overlaps code that is already registered";
    case CodeStatus::kBadRules:
      return "the frame rules are damaged, given twice, or describe code outside the range";
    case CodeStatus::kTooLarge:
      return "the name is over 65,535 bytes or the frame rules are over 16 MiB";
    case CodeStatus::kOutOfMemory:
      return "out of memory";
    case CodeStatus::kNoExceptionRuntime:
      return "the C++ exception runtime cannot be loaded";
    case CodeStatus::kNoProfilerMap:
      return "the profiler's map file cannot be written";
    case CodeStatus::kUnfitForExceptions:
      return "the system's exception tables cannot describe the frame";
  }
  return "no such status";
}

}  // namespace stillpoint
