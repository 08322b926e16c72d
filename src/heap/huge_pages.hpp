// Chooses the page size for fresh heap memory, by measuring.
//
// A huge page is normally ten times cheaper to fault in than its small pages. But a hypervisor
// that takes back the guest's free memory takes whole huge pages first, and each then costs several
// times more than small pages from the guest's fragments. So the first touch is timed, and while
// huge pages lose, memory is started on small ones. It is all advised huge in the end, so that the
// system can merge those later.
#pragma once

#include <stillpoint/address.hpp>

#include <chrono>
#include <cstddef>

namespace stillpoint::gc {

inline constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

class HugePages {
 public:
  // `fresh` is whole huge pages that nothing has touched, and is about to be used from its start.
  void prepare(AddressRange fresh);

 private:
  std::chrono::nanoseconds small_pages_cost_{};  // For a huge page's worth.
  std::size_t bytes_to_skip_ = 0;                // Before a huge page is tried again.
  std::size_t last_skip_ = 0;
};

}  // namespace stillpoint::gc
