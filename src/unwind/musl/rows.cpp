// musl is built without unwind tables, and nearly every waiting thread is inside it. So its code is
// followed. No other module's is: compilers for x86-64 make tables unless they are told not to.

#include "unwind/follow/rows.hpp"
#include "os/linux/elf_image.hpp"
#include "os/linux/musl/module_list.hpp"
#include "unwind/musl/x86_64.hpp"

namespace stillpoint {
namespace {

using follow::Path;

constexpr std::uint16_t kJumpThroughSlot = 0x25ff;  // lld gives the PLT no rules either.

// Through a register, or through memory near one.
bool follows_indirect_call(const Path& path) {
  return (path.read<std::uint16_t>(path.pc - 2) & 0x38ff) == 0x10ff ||
         (path.read<std::uint16_t>(path.pc - 3) & 0xf8ff) == 0x50ff;
}

}  // namespace

dwarf::Search find_other_row(RowQuery& query) {
  if (query.module == nullptr) return dwarf::Search::kAbsent;
  const Path start{follow::Machine(cpu::kStackPointer), query.module->segment_at(query.pc),
                   query.interrupted ? query.pc : query.pc + 1};
  const bool is_in_plt =
      query.interrupted && start.read<std::uint16_t>(start.pc) == kJumpThroughSlot;
  if (!is_in_plt && !os::musl::is_libc(query.module->image())) return dwarf::Search::kAbsent;

  // The state is where the stack pointer stood at the first call.
  const auto decode = [&](Path& path) {
    if (query.interrupted && path.calls == 0) path.decoder_state = path.machine.sp().offset;
    return x86_64::step(path);
  };

  // A call may never return, and then the next function's return would pass for this one's. So
  // the start of the function is the better witness, where it is known.
  AddressRange function;
  if (!query.interrupted) query.module->image().function_at(query.pc, &function);
  Path path = start;
  if (!function.empty() && follow::follow_from_entry(path, function.begin, decode, query)) {
    return dwarf::Search::kFound;
  }
  const auto is_plausible = [&](const Path& returned) {
    const follow::Value cfa = returned.machine.sp();
    const bool has_called = !query.interrupted || returned.calls != 0;
    const auto frame_bytes = static_cast<std::int32_t>(cfa.offset - returned.decoder_state);
    return !has_called || cfa.base != cpu::kStackPointer || frame_bytes > cpu::kEntryDepth;
  };
  path = start;
  if (follow::follow_to_return(path, decode, is_plausible, query)) return dwarf::Search::kFound;

  // What calls main or a thread's function never returns.
  if (query.interrupted || !follows_indirect_call(start)) return dwarf::Search::kAbsent;
  query.row.rule[cpu::kReturnColumn] = dwarf::Rule::kUndefined;
  return dwarf::Search::kFound;
}

}  // namespace stillpoint
