// Pages at addresses of the system's choosing.
//
// gc.dll has a copy of this file in place of libstillpoint's. It keeps a ledger, so that unloading
// can give everything back without asking each of the collector's structures.

#include <stillpoint/memory.hpp>

#include <algorithm>
#include <cstring>

#include "os/unloading.hpp"
#include "os/windows/placed_pages.hpp"
#include "os/windows/slot_pool.hpp"

namespace stillpoint {
namespace {

#ifdef STILLPOINT_BUILD
constexpr bool kKeepsLedger = false;
#else
constexpr bool kKeepsLedger = true;
#endif

using Entry = std::atomic<void*>;
constinit os::SlotPool<Entry, 32> ledger;

auto replacing(void* from, void* to) {
  return [=](Entry& entry) {
    void* expected = from;
    return entry.load(std::memory_order_relaxed) == from &&
           entry.compare_exchange_strong(expected, to);
  };
}

void* allocate(std::size_t bytes, DWORD kind) {
  const os::LastErrorKept kept;
  void* pages = VirtualAlloc(nullptr, bytes, kind, PAGE_READWRITE);
  if (kKeepsLedger && pages != nullptr) ledger.claim(replacing(nullptr, pages));
  return pages;
}

}  // namespace

void* map_pages(std::size_t bytes) { return allocate(bytes, MEM_RESERVE | MEM_COMMIT); }
void* reserve_pages(std::size_t bytes) { return allocate(bytes, MEM_RESERVE); }

void* remap_pages(void* pages, std::size_t old_bytes, std::size_t new_bytes) {
  void* moved = map_pages(new_bytes);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, pages, std::min(old_bytes, new_bytes));
  unmap_pages(pages, old_bytes);
  return moved;
}

void unmap_pages(void* pages, std::size_t bytes) {
  const os::LastErrorKept kept;
  if (os::unmap_placed_pages(AddressRange::of(pages, bytes))) return;
  if (kKeepsLedger) ledger.find(replacing(pages, nullptr));
  VirtualFree(pages, 0, MEM_RELEASE);
}

#ifndef STILLPOINT_BUILD
void os::unmap_own_pages() {
  ledger.for_each([](Entry& entry) {
    if (void* pages = entry.exchange(nullptr)) VirtualFree(pages, 0, MEM_RELEASE);
  });
  ledger.release();
}
#endif

}  // namespace stillpoint
