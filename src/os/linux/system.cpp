#include <stillpoint/memory.hpp>
#include <stillpoint/sync.hpp>
#include <stillpoint/system.hpp>

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "os/linux/cgroup.hpp"
#include "os/linux/emulator.hpp"
#include "os/linux/system_call.hpp"
#include "os/threads.hpp"

namespace stillpoint {
namespace {

// A page that the kernel zeroes in every child. It holds the generation, once somebody has asked.
using Sentinel = std::atomic<std::uint32_t>;
constinit Sentinel no_sentinel{0};  // Stands in where there can be no such page, and stays zero.
constinit std::atomic<Sentinel*> sentinel{nullptr};
constinit std::atomic<std::uint32_t> last_generation{0};  // Inherited, so children count on.

Sentinel* create_sentinel() {
  Sentinel* created = &no_sentinel;
  void* page = map_pages(page_size());
  if (page != nullptr && os::system_call(SYS_madvise, page, page_size(), MADV_WIPEONFORK) == 0 &&
      !os::is_emulated()) {
    created = static_cast<Sentinel*>(page);
  }
  Sentinel* winner = nullptr;
  if (sentinel.compare_exchange_strong(winner, created)) winner = created;
  if (page != nullptr && page != winner) unmap_pages(page, page_size());
  return winner;
}

[[gnu::noinline]] std::uint32_t begin_generation() {
  Sentinel* page = sentinel.load(std::memory_order_acquire);
  if (page == nullptr) page = create_sentinel();
  if (page == &no_sentinel) return getpid();
  const std::uint32_t next = last_generation.fetch_add(1) + 1;
  std::uint32_t winner = 0;
  return page->compare_exchange_strong(winner, next) ? next : winner;
}

}  // namespace

std::uint32_t process_generation() {
  const Sentinel* page = sentinel.load(std::memory_order_acquire);
  const std::uint32_t generation = page != nullptr ? page->load(std::memory_order_relaxed) : 0;
  return generation != 0 ? generation : begin_generation();
}

std::chrono::nanoseconds monotonic_time() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

unsigned usable_cpu_count() {
  unsigned long mask[8192 / (8 * sizeof(long))] = {};  // The most CPUs that Linux can have.
  os::system_call(SYS_sched_getaffinity, 0, sizeof mask, mask);
  unsigned count = 0;
  for (const unsigned long word : mask) count += word != 0 ? std::popcount(word) : 0;
  if (count <= 1) return 1;
  return std::min(count, os::cgroup_cpu_quota("/proc/self").value_or(count));
}

std::optional<MemoryLimit> memory_limit() { return os::cgroup_memory_limit("/proc/self"); }

std::optional<std::size_t> address_space_limit() {
  rlim_t lowest = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit;
    if (getrlimit(resource, &limit) == 0) lowest = std::min(lowest, limit.rlim_cur);
  }
  if (lowest >= SIZE_MAX) return std::nullopt;
  return lowest;
}

namespace os {

pid_t process_id() {
  static constinit std::atomic<std::uint32_t> generation{0};
  static constinit std::atomic<pid_t> id{0};
  if (generation.load(std::memory_order_acquire) != process_generation()) {
    id.store(getpid(), std::memory_order_relaxed);
    generation.store(process_generation(), std::memory_order_release);
  }
  return id.load(std::memory_order_relaxed);
}

}  // namespace os
}  // namespace stillpoint
