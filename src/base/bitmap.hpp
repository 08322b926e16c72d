// Searches and edits over arrays of bits, and a growable array of them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/mapped_vector.hpp"

namespace stillpoint {

using BitWord = std::uintptr_t;
inline constexpr std::size_t kWordBits = 8 * sizeof(BitWord);

constexpr std::size_t words_for_bits(std::size_t bits) {
  return (bits + kWordBits - 1) / kWordBits;
}
constexpr BitWord bit_in_word(std::size_t bit) { return BitWord{1} << (bit % kWordBits); }
constexpr BitWord low_bits(std::size_t count) {
  return count >= kWordBits ? ~BitWord{0} : bit_in_word(count) - 1;
}

// With baseline CPU flags, std::popcount is a library call.
constexpr unsigned count_bits(BitWord word) {
  constexpr BitWord kOnes = ~BitWord{0};
  word -= (word >> 1) & (kOnes / 3);
  word = (word & (kOnes / 5)) + ((word >> 2) & (kOnes / 5));
  word = (word + (word >> 4)) & (kOnes / 17);
  return static_cast<unsigned>((word * (kOnes / 255)) >> (kWordBits - 8));
}

// The first set bit in [from, limit), or `limit`. `word_at(i)` supplies the bits.
std::size_t find_bit(std::size_t from, std::size_t limit, auto word_at) {
  if (from >= limit) return limit;
  std::size_t index = from / kWordBits;
  BitWord word = word_at(index) & ~low_bits(from % kWordBits);
  while (word == 0) {
    if (++index * kWordBits >= limit) return limit;
    word = word_at(index);
  }
  return std::min(limit, index * kWordBits + std::countr_zero(word));
}

// Calls visit(begin, end) for each longest run of set bits within [from, limit).
void for_each_run(std::size_t from, std::size_t limit, auto word_at, auto visit) {
  while ((from = find_bit(from, limit, word_at)) < limit) {
    const std::size_t end = find_bit(from, limit, [&](std::size_t i) { return ~word_at(i); });
    visit(from, end);
    from = end;
  }
}

// Calls visit(word index, mask) for each word that bits [begin, end) touch.
void for_each_mask(std::size_t begin, std::size_t end, auto visit) {
  while (begin < end) {
    const std::size_t count = std::min(end - begin, kWordBits - begin % kWordBits);
    visit(begin / kWordBits, low_bits(count) << (begin % kWordBits));
    begin += count;
  }
}

class Bitmap {
 public:
  std::size_t size() const { return words_.size() * kWordBits; }
  // New bits are clear.
  [[nodiscard]] bool grow_to(std::size_t bits) {
    return bits <= size() || words_.resize(words_for_bits(bits));
  }

  BitWord word(std::size_t index) const { return words_[index]; }
  bool test(std::size_t bit) const { return (word(bit / kWordBits) & bit_in_word(bit)) != 0; }
  void set(std::size_t bit) { words_[bit / kWordBits] |= bit_in_word(bit); }
  void clear(std::size_t bit) { words_[bit / kWordBits] &= ~bit_in_word(bit); }

  void set(std::size_t begin, std::size_t end) {
    for_each_mask(begin, end, [&](std::size_t i, BitWord mask) { words_[i] |= mask; });
  }
  void clear(std::size_t begin, std::size_t end) {
    for_each_mask(begin, end, [&](std::size_t i, BitWord mask) { words_[i] &= ~mask; });
  }
  void clear_all() { std::fill(words_.begin(), words_.end(), 0); }

  std::size_t count(std::size_t begin, std::size_t end) const {
    std::size_t total = 0;
    for_each_mask(begin, end,
                  [&](std::size_t i, BitWord mask) { total += count_bits(word(i) & mask); });
    return total;
  }

  std::size_t find_set(std::size_t from, std::size_t limit) const {
    return find_bit(from, limit, [&](std::size_t i) { return word(i); });
  }
  std::size_t find_clear(std::size_t from, std::size_t limit) const {
    return find_bit(from, limit, [&](std::size_t i) { return ~word(i); });
  }

  // `visit` may clear the bit it is given.
  void for_each_set(auto visit) const {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      for (BitWord bits = word(i); bits != 0; bits &= bits - 1) {
        visit(i * kWordBits + std::countr_zero(bits));
      }
    }
  }
  void for_each_set_downward(auto visit) const {
    for (std::size_t i = words_.size(); i-- > 0;) {
      for (BitWord bits = word(i); bits != 0;) {
        const std::size_t bit = std::bit_width(bits) - 1;
        bits ^= bit_in_word(bit);
        visit(i * kWordBits + bit);
      }
    }
  }

  void release() { words_.release(); }

 private:
  MappedVector<BitWord> words_;
};

}  // namespace stillpoint
