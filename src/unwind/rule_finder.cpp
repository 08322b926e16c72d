#include "unwind/rule_finder.hpp"

#include <algorithm>
#include <cstring>

#include "unwind/other_tables.hpp"

namespace stillpoint {
namespace {

static_assert(static_cast<FrameKind>(CodeKind::kManaged) == FrameKind::kManaged &&
              static_cast<FrameKind>(CodeKind::kTrampoline) == FrameKind::kTrampoline &&
              static_cast<FrameKind>(CodeKind::kCritical) == FrameKind::kCritical);

std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}

// How many words below the CFA a register is saved, or zero if that does not fit a slot.
std::uint8_t slot_of(const dwarf::Row& row, unsigned number) {
  if (row.rule[number] != dwarf::Rule::kAtOffset) return 0;
  const Address depth = -row.operand[number];
  const bool fits = depth % sizeof(Address) == 0 && depth / sizeof(Address) <= UINT8_MAX &&
                    depth <= row.cfa_offset + cpu::kScratchBelowSp;
  return fits ? depth / sizeof(Address) : 0;
}

}  // namespace

void RuleFinder::identify_native(Address pc) {
  if (!module_.range().contains(pc)) {
    if (!module_.find(pc)) {
      recent_ = make_owner(0, kUncached);
      recent_kind_ = FrameKind::kUnknown;
      return;
    }
    module_owner_ = owner_of_module();
    module_header_ = {};
  }
  recent_ = module_owner_;
  recent_kind_ = FrameKind::kNative;
}

Owner RuleFinder::owner_of_module() const {
  if (module_.is_permanent()) return permanent_;
  std::span id = module_.build_id();
  if (id.empty()) return make_owner(0, kUncached);
  std::uint64_t hash = mix(mix(0, static_cast<std::uint64_t>(permanent_)), module_.bias());
  while (!id.empty()) {
    std::uint64_t word = 0;
    const std::size_t count = std::min(sizeof word, id.size());
    count == sizeof word ? std::memcpy(&word, id.data(), sizeof word)
                         : std::memcpy(&word, id.data(), count);
    hash = mix(hash, word);
    id = id.subspan(count);
  }
  return make_owner(hash, kLoadedLater);
}

WalkEnd RuleFinder::read_row(Address after, bool interrupted, dwarf::Row& row) {
  const Address pc = after - 1;
  may_cache_ = recent_ != make_owner(0, kUncached);
  dwarf::Search search = dwarf::Search::kAbsent;
  if (recent_kind_ <= FrameKind::kCritical) {
    search = dwarf::scan_for_fde(code_.rules, code_.rules.begin, pc, fde_);
  } else if (recent_kind_ == FrameKind::kNative && module_.eh_frame_header() != 0) {
    if (module_header_.empty()) {
      const Address header = module_.eh_frame_header();
      module_header_ = {header, module_.segment_at(header).end};
      module_table_ = module_.segment_at(dwarf::first_record(module_header_));
    }
    search = dwarf::find_fde(module_header_, module_table_, pc, fde_);
  }
  if (search == dwarf::Search::kFound) {
    return dwarf::find_row(fde_, pc, row) ? WalkEnd::kNone : WalkEnd::kBadRules;
  }
  if (search == dwarf::Search::kAbsent && recent_kind_ > FrameKind::kCritical) {
    fde_ = {dwarf::standard_cie(), {}, {}};
    RowQuery query{recent_kind_ == FrameKind::kNative ? &module_ : nullptr, pc, interrupted, row,
                   fde_};
    search = find_other_row(query);
    may_cache_ &= query.may_cache;
  }
  if (search == dwarf::Search::kFound) return WalkEnd::kNone;
  return search == dwarf::Search::kAbsent ? WalkEnd::kNoRules : WalkEnd::kBadRules;
}

bool compact(const dwarf::Row& row, const dwarf::Cie& cie, CompactRule& rule) {
  rule = {};
  if (row.rule[cie.return_column] == dwarf::Rule::kUndefined) {
    rule.layout.form = Form::kOutermost;
    return true;
  }
  if (cie.is_signal_frame || row.cfa_expression != 0 || row.cfa_offset > INT32_MAX) return false;
  if (row.cfa_register != cpu::kStackPointer && row.cfa_register != cpu::kFramePointer) {
    return false;
  }
  rule.layout.form = row.cfa_register == cpu::kStackPointer ? Form::kFromSp : Form::kFromFp;
  rule.layout.return_slot = slot_of(row, cie.return_column);
  const Address return_depth = rule.layout.return_slot * sizeof(Address);
  if (return_depth == 0 || return_depth != rule.return_depth() || return_depth > row.cfa_offset) {
    return false;
  }
  rule.return_offset = row.cfa_offset - return_depth;

  // Every register must be accounted for: by a slot, or by having no rule to speak of.
  unsigned accounted = 1;
  for (unsigned i = 0; i < cpu::kPreservedCount; ++i) {
    rule.layout.slot[i] = slot_of(row, cpu::kPreserved[i]);
    accounted +=
        rule.layout.slot[i] != 0 || row.rule[cpu::kPreserved[i]] == dwarf::Rule::kUnchanged;
  }
  for (const dwarf::Rule how : row.rule) accounted += how == dwarf::Rule::kUnspecified;
  return accounted == cpu::kRegisterCount;
}

}  // namespace stillpoint
