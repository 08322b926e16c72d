// From an address to the rules that hold there: by the cache, the code map or a module's tables.
#pragma once

#include <stillpoint/unwind.hpp>

#include <atomic>
#include <cstdint>

#include "os/module_lookup.hpp"
#include "unwind/cfa_program.hpp"
#include "unwind/code_map.hpp"
#include "unwind/rule_cache.hpp"

namespace stillpoint {

// Serves one walk. Code that has a frame on the stack cannot go away, so what it learns about an
// owner holds until the walk is over.
//
// An owner is one of three things. Modules that came with the program share one, so their lines
// need no check beyond a comparison. A module loaded later is known by its address and by its load
// number or build id, since another may be loaded in its place; with neither it is not cached.
// Registered code has a serial number.
class RuleFinder {
 public:
  static Owner permanent_owner() {
    return make_owner(code_map.module_epoch.load(std::memory_order_acquire), kPermanent);
  }

  // What a cached line may be owned by without further ado.
  Owner permanent() const { return permanent_; }
  Owner recent() const { return recent_; }

  // `after` is one past the instruction in question. Always sets `kind`, which is that of code()
  // if the address is in registered code.
  SP_ALWAYS_INLINE bool find_cached(Address after, CompactRule& rule, FrameKind& kind) {
    const RuleCache* cache = RuleCache::get();
    Owner cached = kNobody;
    const auto note_owner = [&](Owner owner) { return (cached = owner) != kNobody; };
    const bool hit = cache != nullptr && cache->find(after, rule, note_owner);
    if (hit && cached == permanent_) [[likely]] {
      kind = FrameKind::kNative;
      return true;
    }
    if (!hit || cached != recent_) identify(after - 1);
    kind = recent_kind_;
    return hit && cached == recent_;
  }

  // These three follow a find_cached() of the same address that returned false.
  const cpu::SignalReturn* match_signal_return(Address ip);
  WalkEnd read_row(Address after, bool interrupted, dwarf::Row& row);
  void remember(Address after, CompactRule rule) const {
    if (may_cache_) RuleCache::remember(after, rule, recent_);
  }

  const CodeInfo& code() const { return code_.info; }
  const dwarf::Fde& fde() const { return fde_; }

 private:
  enum OwnerTag : std::uint64_t { kUncached, kPermanent, kLoadedLater, kRegistered };
  // Never kNobody.
  static constexpr Owner make_owner(std::uint64_t number, OwnerTag tag) {
    return Owner{number << 3 | tag << 1 | 1};
  }

  void identify(Address pc) {
    if (find_registered_code(pc, code_)) {
      recent_ = make_owner(code_.serial, kRegistered);
      recent_kind_ = static_cast<FrameKind>(code_.info.kind);
    } else {
      identify_native(pc);
    }
  }
  void identify_native(Address pc);
  Owner owner_of_module() const;

  Owner permanent_ = permanent_owner();
  Owner recent_ = permanent_;
  FrameKind recent_kind_ = FrameKind::kNative;
  bool may_cache_ = false;  // The row that was read last.
  RegisteredCode code_;

  os::LoadedModule module_;
  Owner module_owner_ = kNobody;
  AddressRange module_header_;  // Both are empty until the module's tables are first read.
  AddressRange module_table_;
  dwarf::Fde fde_;
};

// False if the row has no compact form.
bool compact(const dwarf::Row& row, const dwarf::Cie& cie, CompactRule& rule);

}  // namespace stillpoint
