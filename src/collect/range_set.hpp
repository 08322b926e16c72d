// Address ranges ordered by where they begin, with logarithmic insertion and removal: a treap on
// mapped memory.
#pragma once

#include <stillpoint/address.hpp>

#include <cstdint>
#include <optional>

#include "base/mapped_vector.hpp"

namespace stillpoint::gc {

class RangeSet {
 public:
  // Of two ranges that begin together, the longer is kept. False without memory.
  [[nodiscard]] bool insert(AddressRange range);
  void erase(Address begin);
  void clear();

  std::optional<AddressRange> first_from(Address address) const;
  std::optional<AddressRange> last_before(Address address) const;

  // In no order.
  void for_each(auto visit) const {
    for (const Node& node : nodes_) {
      if (!node.range.empty()) visit(node.range);
    }
  }

 private:
  using Link = std::uint32_t;  // One more than an index; 0 is none.

  struct Node {
    AddressRange range;
    Link lower;
    Link higher;
  };

  Node& at(Link link) const { return nodes_[link - 1]; }
  std::uint64_t priority(Link link) const;
  Link* find(Address begin);

  MappedVector<Node> nodes_;
  Link root_ = 0;
  Link vacant_ = 0;
};

}  // namespace stillpoint::gc
