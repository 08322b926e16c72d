// The ranges that the program has added to the roots, and those it has excluded from them.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include "collect/range_set.hpp"

namespace stillpoint::gc {

// Needs the heap lock.
class StaticRoots {
 public:
  using Visitor = FunctionRef<void(AddressRange)>;

  // Both are false without memory.
  [[nodiscard]] bool add(AddressRange range);
  [[nodiscard]] bool exclude(AddressRange range);
  // Removes the added ranges that lie wholly inside `region`.
  void remove_within(AddressRange region);
  void clear() { added_.clear(); }
  void clear_exclusions() { excluded_.clear(); }

  const RangeSet& added() const { return added_; }
  const RangeSet& excluded() const { return excluded_; }
  // Visits the parts of `range` that are not excluded.
  void for_each_included(AddressRange range, Visitor visit) const;

 private:
  RangeSet added_;
  RangeSet excluded_;  // These never touch.
};

}  // namespace stillpoint::gc
