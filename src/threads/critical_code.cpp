// Code in which a thread must not be stopped
//
// The ranges change under the registry's lock, when no thread is Requested, and only Requested
// threads search them. A handler may outlast a request that gave up, so searches are counted and
// a change waits for the count to be zero.

#include "threads/critical_code.hpp"

#include <stillpoint/stop.hpp>

#include <algorithm>

#include "base/mapped_vector.hpp"
#include "threads/registry.hpp"

namespace stillpoint {
namespace {

constinit MappedVector<AddressRange> ranges;  // Sorted, and disjoint.
constinit std::atomic<bool> ever_used{false};
constinit std::atomic<unsigned> searches{0};
constinit std::atomic<bool (*)(Address)> runtime_test{nullptr};

AddressRange* first_ending_after(Address address) {
  return std::ranges::upper_bound(ranges, address, {}, &AddressRange::end);
}

// A read-modify-write, so that a search which begins later also sees the withdrawn request.
void await_searches() {
  while (searches.fetch_add(0, std::memory_order_acq_rel) != 0) yield_cpu();
}

}  // namespace

bool is_critical_code(const ThreadRecord& thread, Address ip) {
  const auto test = runtime_test.load(std::memory_order_acquire);
  if (test != nullptr && test(ip)) return true;
  if (!ever_used.load(std::memory_order_relaxed)) return false;
  searches.fetch_add(1, std::memory_order_acq_rel);
  bool found = true;  // If the request is gone, a new one must look again.
  if (thread.state() == ThreadState::kRequested) {
    const AddressRange* range = first_ending_after(ip);
    found = range != ranges.end() && range->contains(ip);
  }
  searches.fetch_sub(1, std::memory_order_release);
  return found;
}

void reset_critical_code_after_fork() { searches.store(0, std::memory_order_relaxed); }

bool add_critical_code(AddressRange code) {
  const registry::Lock lock;
  await_searches();
  if (code.empty() || !ranges.reserve(ranges.size() + 1)) return false;
  AddressRange* place = first_ending_after(code.begin);
  if (place != ranges.end() && place->begin < code.end) return false;
  std::copy_backward(place, ranges.end(), ranges.end() + 1);
  *place = code;
  ranges.set_size(ranges.size() + 1);
  ever_used.store(true, std::memory_order_relaxed);
  return true;
}

void remove_critical_code(AddressRange code) {
  const registry::Lock lock;
  await_searches();
  AddressRange* place = first_ending_after(code.begin);
  if (place == ranges.end() || *place != code) return;
  std::copy(place + 1, ranges.end(), place);
  ranges.pop_back();
}

void set_critical_code_test(bool (*is_critical)(Address ip)) {
  runtime_test.store(is_critical, std::memory_order_release);
}

}  // namespace stillpoint
