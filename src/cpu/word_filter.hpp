// Picks out the words that point into one range of addresses: the inner loop of a conservative
// scan. No version branches on what it reads.
#pragma once

#include <stillpoint/compiler.h>
#include <stillpoint/address.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/lanes.hpp"

namespace stillpoint::cpu {

// A conservative scan reads words that no sanitizer would allow it to.
SP_NO_SANITIZE("address", "thread") inline Address racy_word_at(Address address) {
  return *pointer_to<const volatile Address>(address);
}

// For each word of `ranges` with word - base < extent, appends that difference to `offsets`.
// It may leave out a word that equals the one before, as in an array full of some default value.
// Returns the new end, and may write kMaxLanes past it.
// The ranges are word-aligned and not empty, and other threads may be
// writing to them.
using WordFilter = std::uint64_t* (*)(std::span<const AddressRange> ranges, Address base,
                                      std::size_t extent, std::uint64_t* offsets);

inline std::uint64_t* filter_words_one_by_one(std::span<const AddressRange> ranges, Address base,
                                              std::size_t extent, std::uint64_t* offsets) {
  for (const AddressRange range : ranges) {
    for (Address at = range.begin; at != range.end; at += sizeof(Address)) {
      const Address offset = racy_word_at(at) - base;
      *offsets = offset;
      offsets += offset < extent ? 1 : 0;
    }
  }
  return offsets;
}

// Those that this CPU can run, fastest first.
std::span<const WordFilter> word_filters();

}  // namespace stillpoint::cpu
