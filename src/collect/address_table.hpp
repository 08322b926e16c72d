// A map from addresses that a collection can sweep by age.
//
// Entries lie in one array in the order they were added, so those added since the last sweep are
// its tail, and a minor collection reads nothing else. Each hash chain runs from newer entries to
// older ones, which lets the tail be unlinked without a search.
#pragma once

#include <stillpoint/address.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/mapped_vector.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

template <typename Value>
class AddressTable {
 public:
  std::size_t size() const { return entries_.size() - erased_; }
  std::size_t recent_count() const { return entries_.size() - first_recent_; }

  const Value* find(Address key) const {
    const std::uint32_t link = size() == 0 ? 0 : *link_to(key);
    return link == 0 ? nullptr : &entries_[link - 1].value;
  }

  // Makes sure that the next insert cannot fail.
  [[nodiscard]] bool reserve_one() {
    if (entries_.size() >= buckets_.size()) {
      if (entries_.size() >= UINT32_MAX / 2) return false;
      if (!rebuild(std::max(kMinBuckets, std::bit_ceil(size() * 3 / 2 + 1)))) return false;
    }
    return entries_.reserve(entries_.size() + 1);
  }

  // The key must not be present, and must not be 0.
  [[nodiscard]] bool insert(Address key, const Value& value) {
    if (!reserve_one()) return false;
    entries_.set_size(entries_.size() + 1);
    link_in(entries_.size() - 1, key, value);
    return true;
  }

  std::optional<Value> erase(Address key) {
    if (size() == 0) return std::nullopt;
    std::uint32_t* link = link_to(key);
    if (*link == 0) return std::nullopt;
    Entry& entry = entries_[*link - 1];
    *link = entry.next;
    entry.key = 0;
    ++erased_;
    return entry.value;
  }

  // Calls visit(key, Value&).
  void for_each(Scope scope, auto visit) const {
    for (std::size_t i = first_in(scope); i < entries_.size(); ++i) {
      if (entries_[i].key != 0) visit(entries_[i].key, entries_[i].value);
    }
  }

  // Keeps the entries for which keep(key, Value&) is true. All that remain are old.
  void sweep(Scope scope, auto keep) {
    compact(first_in(scope), keep);
    first_recent_ = entries_.size();
    if (buckets_.size() > kKeptBuckets && size() < buckets_.size() / 16) {
      static_cast<void>(rebuild(buckets_.size() / 4));
      buckets_.shrink_to(0);
      entries_.shrink_to(buckets_.size());
    }
  }

  void release() {
    entries_.release();
    buckets_.release();
    first_recent_ = erased_ = 0;
  }

 private:
  static constexpr std::size_t kMinBuckets = 1024;
  static constexpr std::size_t kKeptBuckets = 65536;

  struct Entry {
    Address key;  // 0 once erased.
    [[no_unique_address]] Value value;
    std::uint32_t next;  // One more than an index; 0 ends the chain.
  };

  std::size_t first_in(Scope scope) const { return scope == Scope::kYoung ? first_recent_ : 0; }

  // Neighbours within a block get neighbouring buckets, so allocation order is cache order.
  std::uint32_t& bucket_of(Address key) const {
    const std::uint64_t scatter = std::uint64_t{key / kBlockBytes} * 0x9e3779b97f4a7c15 >> 32;
    return buckets_[(key / sizeof(Address) + scatter) & (buckets_.size() - 1)];
  }

  std::uint32_t* link_to(Address key) const {
    std::uint32_t* link = &bucket_of(key);
    while (*link != 0 && entries_[*link - 1].key != key) link = &entries_[*link - 1].next;
    return link;
  }

  void link_in(std::size_t index, Address key, Value value) {
    std::uint32_t& bucket = bucket_of(key);
    entries_[index] = {key, value, bucket};
    bucket = static_cast<std::uint32_t>(index + 1);
  }

  void compact(std::size_t from, auto keep) {
    if (from == 0 && size() > buckets_.size() / 16) {
      std::fill(buckets_.begin(), buckets_.end(), 0);
      return relink(0, keep);
    }
    for (std::size_t i = entries_.size(); i-- > from;) {
      if (entries_[i].key != 0) bucket_of(entries_[i].key) = entries_[i].next;
    }
    relink(from, keep);
  }

  void relink(std::size_t from, auto keep) {
    std::size_t kept = from;
    std::size_t old = from;
    for (std::size_t i = from; i < entries_.size(); ++i) {
      Entry& entry = entries_[i];
      if (entry.key == 0) {
        --erased_;
      } else if (keep(entry.key, entry.value)) {
        link_in(kept++, entry.key, entry.value);
      }
      if (i < first_recent_) old = kept;
    }
    entries_.set_size(kept);
    first_recent_ = old;
  }

  bool rebuild(std::size_t bucket_count) {
    if (!buckets_.reserve(bucket_count)) return false;
    buckets_.clear();
    static_cast<void>(buckets_.resize(bucket_count));
    relink(0, [](Address, const Value&) { return true; });
    return true;
  }

  MappedVector<Entry> entries_;
  MappedVector<std::uint32_t> buckets_;
  std::size_t first_recent_ = 0;
  std::size_t erased_ = 0;
};

}  // namespace stillpoint::gc
