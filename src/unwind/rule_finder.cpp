#include "unwind/rule_finder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "unwind/other_tables.hpp"
#include "unwind/stack_memory.hpp"

namespace stillpoint {
namespace {

static_assert(static_cast<FrameKind>(CodeKind::kManaged) == FrameKind::kManaged &&
              static_cast<FrameKind>(CodeKind::kTrampoline) == FrameKind::kTrampoline &&
              static_cast<FrameKind>(CodeKind::kCritical) == FrameKind::kCritical);

constexpr Address kLargestFrame = Address{1} << 30;  // That a compact rule describes.

std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 32);
}

bool holds(AddressRange memory, const void* bytes) {
  for (std::size_t i = 0; i < memory.size(); ++i) {
    if (load_unchecked<char>(memory.begin + i) != static_cast<const char*>(bytes)[i]) return false;
  }
  return true;
}

bool is_in_reach(const dwarf::Row& row, unsigned number) {
  if (row.rule[number] != dwarf::Rule::kAtOffset) return false;
  const Address reach = row.cfa_offset + cpu::kScratchBelowSp + cpu::kLinkageBytes;
  const Address depth = cpu::kLinkageBytes - row.operand[number];
  return depth != 0 && depth <= reach && depth % sizeof(Address) == 0;
}

// Zero if the register is not saved where a slot can say.
FrameLayout::Slot slot_of(const dwarf::Row& row, unsigned number, Address return_operand) {
  if (!is_in_reach(row, number)) return 0;
  const std::ptrdiff_t words = static_cast<std::ptrdiff_t>(return_operand - row.operand[number]) /
                               std::ptrdiff_t{sizeof(Address)};
  return std::in_range<FrameLayout::Slot>(words) ? words : 0;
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
  std::uint64_t hash = mix(mix(0, static_cast<std::uint64_t>(permanent_)), module_.bias());
  if (module_.load_number() != 0) return make_owner(mix(hash, module_.load_number()), kLoadedLater);
  std::span id = module_.build_id();
  if (id.empty()) return make_owner(0, kUncached);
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
    if (!dwarf::find_row(fde_, pc, row)) return WalkEnd::kBadRules;
    if constexpr (cpu::kLoaderHasFalseRules) {
      RowQuery query{&module_, pc, interrupted, row, fde_};
      if (recent_kind_ == FrameKind::kNative) correct_row(query);
    }
    return WalkEnd::kNone;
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

const cpu::SignalReturn* RuleFinder::match_signal_return(Address ip) {
  if (recent_kind_ <= FrameKind::kCritical) return nullptr;
  may_cache_ = recent_ != make_owner(0, kUncached);
  const AddressRange segment =
      recent_kind_ == FrameKind::kNative ? module_.segment_at(ip) : AddressRange{};
  for (const cpu::SignalReturn& candidate : cpu::kSignalReturns) {
    const auto code = AddressRange::of(pointer_to(ip - candidate.at), candidate.bytes);
    if (!code.empty() &&
        (segment.contains(code) || (is_readable(code.begin) && is_readable(code.end - 1))) &&
        holds(code, candidate.code)) {
      return &candidate;
    }
  }
  return nullptr;
}

bool compact(const dwarf::Row& row, const dwarf::Cie& cie, CompactRule& rule) {
  rule = {};
  if (row.rule[cie.return_column] == dwarf::Rule::kUndefined) {
    rule.layout.form = Form::kOutermost;
    return true;
  }
  if (cie.is_signal_frame || row.cfa_expression != 0 || row.cfa_offset > kLargestFrame)
    return false;
  if (row.cfa_register != cpu::kStackPointer && row.cfa_register != cpu::kFramePointer) {
    return false;
  }
  rule.layout.form = row.cfa_register == cpu::kStackPointer ? Form::kFromSp : Form::kFromFp;
  if (!is_in_reach(row, cie.return_column)) return false;
  const Address return_operand = row.operand[cie.return_column];
  rule.layout.return_depth = -return_operand;
  rule.return_offset = row.cfa_offset + return_operand;
  // A step must climb. Only a frame pointer can be at the CFA, above the return address.
  const bool may_be_at_cfa = cpu::kHasLinkRegister && rule.layout.form == Form::kFromFp;
  const Address least_offset = std::max<std::ptrdiff_t>(-return_operand, 1);
  if (rule.return_depth() != -return_operand || (row.cfa_offset < least_offset && !may_be_at_cfa)) {
    return false;
  }

  // Every register must be accounted for: by a slot, or by having no rule to speak of.
  unsigned accounted = 1;
  for (unsigned i = 0; i < cpu::kPreservedCount; ++i) {
    rule.layout.slot[i] = slot_of(row, cpu::kPreserved[i], return_operand);
    accounted +=
        rule.layout.slot[i] != 0 || row.rule[cpu::kPreserved[i]] == dwarf::Rule::kUnchanged;
  }
  for (const dwarf::Rule how : row.rule) accounted += how == dwarf::Rule::kUnspecified;
  return accounted == cpu::kRegisterCount;
}

}  // namespace stillpoint
