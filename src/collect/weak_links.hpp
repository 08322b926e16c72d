// Words that are set to null when their target dies.
#pragma once

#include <cstdint>

#include "collect/address_table.hpp"
#include "heap/heap.hpp"

namespace stillpoint::gc {

enum class LinkResult : std::uint8_t { kDone, kDuplicate, kNoMemory, kNotFound };

// Needs the heap lock.
class WeakLinks {
 public:
  const AddressTable<Address>& targets() const { return targets_; }

  // A link that is known already takes the new target.
  LinkResult add(Address link, Address target) {
    if (!targets_.reserve_one()) return LinkResult::kNoMemory;
    const bool known = remove(link);
    static_cast<void>(targets_.insert(link, target));
    return known ? LinkResult::kDuplicate : LinkResult::kDone;
  }

  bool remove(Address link) { return targets_.erase(link).has_value(); }

  LinkResult move(Address from, Address to) {
    const Address* found = targets_.find(from);
    if (found == nullptr) return LinkResult::kNotFound;
    if (from == to) return LinkResult::kDone;
    if (targets_.find(to) != nullptr) return LinkResult::kDuplicate;
    if (!targets_.insert(to, Address{*found})) return LinkResult::kNoMemory;
    remove(from);
    return LinkResult::kDone;
  }

  // These two run in a stopped world, so a program may read a link with no lock.
  void clear_dead(const Space& space, Scope scope) {
    targets_.for_each(scope, [&](Address link, Address& target) {
      if (!space.is_unreached(target)) return;
      *pointer_to<Address>(link) = 0;
      target = kCleared;
    });
  }
  // Forgets the links that were cleared, and those inside objects that are about to be freed.
  void sweep(const Space& space, Scope scope) {
    targets_.sweep(scope, [&](Address link, Address target) {
      return target != kCleared && !space.is_unreached(link);
    });
  }

 private:
  static constexpr Address kCleared = ~Address{0};

  AddressTable<Address> targets_;
};

}  // namespace stillpoint::gc
