#include <stillpoint/memory.hpp>

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace stillpoint {
namespace {

constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

// The kernel's sixteen random bytes also seed libc's stack guard, so they are folded together
// and only the high bits of the product are used.
std::uint64_t process_random() {
  std::uint64_t halves[2];
  std::memcpy(halves, pointer_to(getauxval(AT_RANDOM)), sizeof halves);
  return ((halves[0] ^ halves[1]) * 0x9e3779b97f4a7c15ULL) >> 32;
}

bool can_map(Address address) {
  const AddressRange page{address, address + page_size()};
  if (map_pages_at(page) != Placement::kMapped) return false;
  unmap_pages(pointer_to(address), page.size());
  return true;
}

}  // namespace

std::size_t page_size() { return getauxval(AT_PAGESZ); }

void* map_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, kAnonymous, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void* remap_pages(void* pages, std::size_t old_bytes, std::size_t new_bytes) {
  void* moved = mremap(pages, old_bytes, new_bytes, MREMAP_MAYMOVE);
  return moved == MAP_FAILED ? nullptr : moved;
}

void unmap_pages(void* pages, std::size_t bytes) { munmap(pages, bytes); }

void* reserve_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_NONE, kAnonymous | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

bool commit_pages(AddressRange range) {
  return mprotect(pointer_to(range.begin), range.size(), PROT_READ | PROT_WRITE) == 0;
}

// The address is only a hint, which Linux follows whenever the range is free. Unlike
// MAP_FIXED_NOREPLACE, that means the same to old kernels, qemu and the sanitizers.
Placement map_pages_at(AddressRange range, PageAccess access) {
  const int protection =
      PROT_READ | PROT_WRITE | (access == PageAccess::kReadWriteExecute ? PROT_EXEC : 0);
  void* pages = mmap(pointer_to(range.begin), range.size(), protection, kAnonymous, -1, 0);
  if (pages == MAP_FAILED) return Placement::kNoMemory;
  if (address_of(pages) == range.begin) return Placement::kMapped;
  munmap(pages, range.size());
  return Placement::kOccupied;
}

AddressRange find_vacant_range(std::size_t bytes) {
  // The stack is near the top of the address space. Mappings grow down from there and the
  // executable sits at two thirds, which leaves the second quarter alone. With 32 bits, text and
  // the executable are there, and the third is better.
  const Address quarter = getauxval(AT_RANDOM) / 4;
  // Some 64-bit systems have addresses of only 39 or 40 bits.
  if (sizeof(Address) == 8 && quarter >> 35 != 0)
    bytes = std::min(bytes, align_down(quarter / 8 * 7, kHugePage));
  if (bytes <= quarter / 8 * 7) {
    const Address choices = (quarter - bytes) / kHugePage;
    const Address begin = align_up(sizeof(Address) == 4 ? 2 * quarter : quarter, kHugePage) +
                          process_random() % choices * kHugePage;
    if (can_map(begin)) return {begin, begin + bytes};
  }
  // An unusual layout: take the largest gap that the kernel will show.
  for (; bytes >= 4 * kHugePage; bytes /= 2) {
    void* probe = reserve_pages(bytes);
    if (probe == nullptr) continue;
    munmap(probe, bytes);
    return {align_up(address_of(probe), kHugePage),
            align_down(address_of(probe) + bytes, kHugePage)};
  }
  return {};
}

bool discard_pages(AddressRange range) {
  return madvise(pointer_to(range.begin), range.size(), MADV_DONTNEED) == 0;
}

void trim_pages(AddressRange range) { discard_pages(range); }

void prefer_huge_pages(AddressRange range) {
  madvise(pointer_to(range.begin), range.size(), MADV_HUGEPAGE);
}

}  // namespace stillpoint
