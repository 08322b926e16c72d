#include "heap/huge_pages.hpp"

#include <stillpoint/memory.hpp>
#include <stillpoint/system.hpp>

#include <algorithm>

namespace stillpoint::gc {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSampledPages = 8;
constexpr std::chrono::nanoseconds kSurelyCheap = 500us;
constexpr std::size_t kFirstSkip = 4 * kHugePageBytes;
constexpr std::size_t kLongestSkip = 256 * kHugePageBytes;

std::chrono::nanoseconds time_to_touch(Address start, std::size_t pages) {
  const std::chrono::nanoseconds before = monotonic_time();
  for (std::size_t i = 0; i < pages; ++i) *pointer_to<volatile char>(start + i * page_size()) = 0;
  return monotonic_time() - before;
}

}  // namespace

void HugePages::prepare(AddressRange fresh) {
  const AddressRange first{fresh.begin, fresh.begin + kHugePageBytes};
  const AddressRange rest{first.end, fresh.end};
  if (bytes_to_skip_ == 0) {
    prefer_huge_pages(first);
    const std::chrono::nanoseconds cost = time_to_touch(first.begin, 1);
    // Small pages cost more afterwards too, so they must win clearly.
    const bool lost = cost > std::max(kSurelyCheap, 2 * small_pages_cost_);
    last_skip_ = lost ? std::clamp(4 * last_skip_, kFirstSkip, kLongestSkip) : 0;
    bytes_to_skip_ = last_skip_;
  } else {
    // The first touch also makes the page table, which is what rules a huge page out.
    time_to_touch(first.begin, 1);
    small_pages_cost_ = time_to_touch(first.begin + page_size(), kSampledPages) *
                        (kHugePageBytes / page_size() / kSampledPages);
    prefer_huge_pages(first);
    bytes_to_skip_ -= std::min(bytes_to_skip_, fresh.size());
  }
  if (last_skip_ == 0 && !rest.empty()) prefer_huge_pages(rest);
}

}  // namespace stillpoint::gc
