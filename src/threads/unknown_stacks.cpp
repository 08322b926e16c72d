#include "threads/unknown_stacks.hpp"

#include <stillpoint/memory.hpp>

#include <algorithm>

namespace stillpoint {
namespace {

constexpr std::size_t kLongestProbe = 256 << 10;

// The system's list of mappings grows with the number of stacks, so it is the last resort.
AddressRange find_extent(Address sp, Address top) {
  const std::size_t step = page_size();
  const Address first = align_down(sp, step);
  for (Address end = first; end - first <= kLongestProbe; end += step) {
    if (os::is_readable({end, end + step})) continue;
    const bool red_zone_reaches_below = top < first && os::is_readable({top, first});
    return {red_zone_reaches_below ? top : first, end};
  }
  return os::mapping_around(sp);
}

}  // namespace

UnknownStacks::Stretch& UnknownStacks::stretch_around(Address sp, Address top) {
  for (Stretch& known : stretches_) {
    if (known.extent.contains(top) && known.extent.contains(sp)) return known;
  }
  const AddressRange extent = find_extent(sp, top);
  for (Stretch& known : stretches_) {
    if (known.extent.end != extent.end) continue;
    known.extent.begin = std::min(known.extent.begin, extent.begin);
    return known;
  }
  const auto worth = [](const Stretch& known) { return known.copied.size(); };
  return *std::ranges::min_element(stretches_, {}, worth) = {extent, {}};
}

void UnknownStacks::scan(Address sp, Address top, os::RangeVisitor visit) {
  auto& [extent, copied] = stretch_around(sp, top);
  AddressRange wanted = extent.intersection({top, extent.end}).whole_words();
  if (copied.contains(wanted.begin)) return;
  if (wanted.contains(copied.begin)) wanted.end = copied.begin;
  Address reached = wanted.begin;  // A mapping may have unreadable pages.
  os::visit_copy(wanted, [&](AddressRange words) {
    reached += words.size();
    visit(words);
  });
  copied = {wanted.begin, reached == copied.begin ? copied.end : reached};
}

}  // namespace stillpoint
