#include "cpu/word_filter.hpp"

namespace stillpoint::cpu {

bool has_wide_lanes() { return false; }

std::span<const WordFilter> word_filters() {
  static constexpr WordFilter kFilters[] = {filter_words_one_by_one};
  return kFilters;
}

}  // namespace stillpoint::cpu
