// Asynchronous userfaultfd write protection, read back with PAGEMAP_SCAN (Linux 6.7). The kernel
// resolves the faults itself, so no thread or signal is involved.
#include <stillpoint/written_pages.hpp>

#include <stillpoint/system.hpp>

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "os/linux/sandbox.hpp"

namespace stillpoint {
namespace {

// Debian 12's headers predate these; see PAGEMAP_SCAN(2const) and ioctl_userfaultfd(2).
constexpr std::uint64_t kFeatureUnpopulated = 1U << 13;
constexpr std::uint64_t kFeatureAsync = 1U << 15;
constexpr std::uint64_t kPageIsWritten = 1U << 1;
constexpr std::uint64_t kScanProtects = 1U << 0;
constexpr std::uint64_t kScanFailsIfUnwatched = 1U << 1;

struct PageRegion {
  std::uint64_t start, end, categories;
};

struct ScanRequest {
  std::uint64_t size = sizeof(ScanRequest);
  std::uint64_t flags = 0, start = 0, end = 0, walk_end = 0;
  std::uint64_t regions = 0, region_count = 0, max_pages = 0;
  std::uint64_t inverted = 0, required = kPageIsWritten, any_of = 0, returned = kPageIsWritten;
};

constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);

// Programs count on getting the lowest free descriptor, and shells on owning the low ones.
constexpr int kLowestDescriptor = 200;

// Raw system calls throughout: open and close are cancellation points, and the caller holds locks.
void close_descriptor(long number) { syscall(SYS_close, number); }

}  // namespace

bool WrittenPages::adopt(long opened, Handle& handle) {
  if (opened < 0) return false;
  handle.number = static_cast<int>(opened);
  const int moved = fcntl(handle.number, F_DUPFD_CLOEXEC, kLowestDescriptor);
  if (moved >= 0) {
    close_descriptor(opened);
    handle.number = moved;
  }
  struct stat status{};
  fstat(handle.number, &status);
  handle.device = status.st_dev;
  handle.inode = status.st_ino;
  return true;
}

bool WrittenPages::is_ours(const Handle& handle) {
  struct stat status{};
  return handle.number >= 0 && fstat(handle.number, &status) == 0 &&
         status.st_dev == handle.device && status.st_ino == handle.inode;
}

void WrittenPages::prepare(AddressRange, bool) {}

const char* WrittenPages::open(bool even_in_sandbox) {
  close();
  even_in_sandbox_ = even_in_sandbox;
  process_ = process_generation();
  if (!even_in_sandbox && os::in_sandbox()) return "a seccomp filter is in force";
  const char* failure = nullptr;
  uffdio_api handshake{UFFD_API, kFeatureAsync | kFeatureUnpopulated, 0};
  if (!adopt(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY), faults_)) {
    failure = errno == EMFILE || errno == ENFILE ? "no file descriptor is free"
                                                 : "the userfaultfd system call is refused";
  } else if (ioctl(faults_.number, UFFDIO_API, &handshake) != 0) {
    failure = "the kernel lacks asynchronous write protection, which came with Linux 6.7";
  } else if (!adopt(syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC),
                    page_map_)) {
    failure = "/proc/self/pagemap cannot be opened";
  } else if (ScanRequest nothing; ioctl(page_map_.number, kPagemapScan, &nothing) < 0) {
    failure = "the PAGEMAP_SCAN request is refused";
  }
  if (failure != nullptr) close();
  return failure;
}

// In a child this closes only the child's copies, which does not disturb the parent's record.
void WrittenPages::close() {
  for (Handle* handle : {&faults_, &page_map_}) {
    if (is_ours(*handle)) close_descriptor(handle->number);
    *handle = {};
  }
}

// A child's copies of the descriptors still speak of the parent's memory.
bool WrittenPages::is_intact() {
  return faults_.number >= 0 && process_ == process_generation() &&
         (even_in_sandbox_ || !os::in_sandbox()) && is_ours(faults_) && is_ours(page_map_);
}

bool WrittenPages::watch(AddressRange range) {
  uffdio_register request{{range.begin, range.size()}, UFFDIO_REGISTER_MODE_WP, 0};
  return ioctl(faults_.number, UFFDIO_REGISTER, &request) == 0;
}

bool WrittenPages::scan(AddressRange range, bool protects, const Visitor* visit) {
  std::array<PageRegion, 128> regions;
  ScanRequest request{.flags = kScanFailsIfUnwatched | (protects ? kScanProtects : 0),
                      .start = range.begin,
                      .end = range.end};
  if (visit != nullptr) {
    request.regions = address_of(regions.data());
    request.region_count = regions.size();
  }
  while (request.start < request.end) {
    request.walk_end = 0;
    const int count = ioctl(page_map_.number, kPagemapScan, &request);
    if (count < 0 || request.walk_end <= request.start) return false;
    for (int i = 0; visit != nullptr && i < count; ++i) {
      (*visit)({static_cast<Address>(regions[i].start), static_cast<Address>(regions[i].end)});
    }
    request.start = request.walk_end;
  }
  return true;
}

bool WrittenPages::find_written(AddressRange range, Visitor visit) {
  return scan(range, false, &visit);
}

bool WrittenPages::take_written(AddressRange range, Visitor visit) {
  return scan(range, true, &visit);
}

// Not UFFDIO_WRITEPROTECT: that also pays for each page that is protected already.
bool WrittenPages::protect(AddressRange range) { return scan(range, true, nullptr); }

void WrittenPages::unprotect(AddressRange range) {
  uffdio_writeprotect request{{range.begin, range.size()}, UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
  ioctl(faults_.number, UFFDIO_WRITEPROTECT, &request);
}

}  // namespace stillpoint
