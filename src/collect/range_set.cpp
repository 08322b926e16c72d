#include "collect/range_set.hpp"

#include <algorithm>
#include <utility>

namespace stillpoint::gc {

std::uint64_t RangeSet::priority(Link link) const {
  const std::uint64_t mixed = at(link).range.begin * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
}

RangeSet::Link* RangeSet::find(Address begin) {
  Link* link = &root_;
  while (*link != 0 && at(*link).range.begin != begin) {
    link = begin < at(*link).range.begin ? &at(*link).lower : &at(*link).higher;
  }
  return link;
}

bool RangeSet::insert(AddressRange range) {
  if (const Link same = *find(range.begin)) {
    at(same).range.end = std::max(at(same).range.end, range.end);
    return true;
  }
  if (vacant_ == 0) {
    if (nodes_.size() == UINT32_MAX || !nodes_.push_back({})) return false;
    vacant_ = static_cast<Link>(nodes_.size());
  }
  const Link added = std::exchange(vacant_, at(vacant_).lower);
  at(added).range = range;

  // Descend to its place by priority, then split what was there around it.
  Link* place = &root_;
  while (*place != 0 && priority(*place) > priority(added)) {
    place = range.begin < at(*place).range.begin ? &at(*place).lower : &at(*place).higher;
  }
  Link* lower = &at(added).lower;
  Link* higher = &at(added).higher;
  for (Link rest = std::exchange(*place, added); rest != 0;) {
    const bool is_lower = at(rest).range.begin < range.begin;
    Link*& side = is_lower ? lower : higher;
    *side = rest;
    side = is_lower ? &at(rest).higher : &at(rest).lower;
    rest = *side;
  }
  *lower = *higher = 0;
  return true;
}

void RangeSet::erase(Address begin) {
  Link* place = find(begin);
  const Link erased = *place;
  if (erased == 0) return;
  Link lower = at(erased).lower;
  Link higher = at(erased).higher;
  while (lower != 0 && higher != 0) {
    const bool lower_leads = priority(lower) > priority(higher);
    Link& leader = lower_leads ? lower : higher;
    *place = leader;
    place = lower_leads ? &at(leader).higher : &at(leader).lower;
    leader = *place;
  }
  *place = lower != 0 ? lower : higher;
  at(erased) = {{}, std::exchange(vacant_, erased), 0};
}

void RangeSet::clear() {
  nodes_.release();
  root_ = vacant_ = 0;
}

std::optional<AddressRange> RangeSet::first_from(Address address) const {
  std::optional<AddressRange> best;
  for (Link link = root_; link != 0;) {
    const bool qualifies = at(link).range.begin >= address;
    if (qualifies) best = at(link).range;
    link = qualifies ? at(link).lower : at(link).higher;
  }
  return best;
}

std::optional<AddressRange> RangeSet::last_before(Address address) const {
  std::optional<AddressRange> best;
  for (Link link = root_; link != 0;) {
    const bool qualifies = at(link).range.begin < address;
    if (qualifies) best = at(link).range;
    link = qualifies ? at(link).higher : at(link).lower;
  }
  return best;
}

}  // namespace stillpoint::gc
