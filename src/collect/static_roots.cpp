#include "collect/static_roots.hpp"

#include <algorithm>

namespace stillpoint::gc {

bool StaticRoots::add(AddressRange range) {
  range = range.whole_words();
  return range.empty() || added_.insert(range);
}

void StaticRoots::remove_within(AddressRange region) {
  for (auto range = added_.first_from(region.begin); range && range->begin < region.end;
       range = added_.first_from(range->begin + 1)) {
    if (region.contains(*range)) added_.erase(range->begin);
  }
}

bool StaticRoots::exclude(AddressRange range) {
  if (range.empty()) return true;
  for (auto other = excluded_.last_before(range.end + 1); other && other->end >= range.begin;
       other = excluded_.last_before(range.end + 1)) {
    range = {std::min(range.begin, other->begin), std::max(range.end, other->end)};
    excluded_.erase(other->begin);
  }
  return excluded_.insert(range);
}

void StaticRoots::for_each_included(AddressRange range, Visitor visit) const {
  if (const auto before = excluded_.last_before(range.begin)) {
    range.begin = std::max(range.begin, before->end);
  }
  while (!range.empty()) {
    const AddressRange gap =
        excluded_.first_from(range.begin).value_or(AddressRange{range.end, range.end});
    const AddressRange part{range.begin, std::min(range.end, gap.begin)};
    if (!part.empty()) visit(part);
    range.begin = gap.end;
  }
}

}  // namespace stillpoint::gc
