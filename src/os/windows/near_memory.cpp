#include "os/windows/near_memory.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <new>

#include "os/windows/win32.hpp"

namespace stillpoint::os {
namespace {

constexpr std::size_t kChunkBytes = 64 << 10;  // What the system aligns every allocation to.
constexpr std::size_t kSmallestBlock = 128;

AddressRange reach_of(AddressRange code) {
  if (code.size() > UINT32_MAX) return {};
  const Address slack = (UINT32_MAX - code.size()) / 2;
  return {code.begin - std::min(slack, code.begin - std::min(code.begin, kChunkBytes)),
          code.end + slack};
}

// Tries above the code first, and then from the bottom of its reach.
void* map_near(AddressRange code, std::size_t bytes) {
  const AddressRange reach = reach_of(code);
  for (const AddressRange side : {AddressRange{code.end, reach.end}, {reach.begin, code.begin}}) {
    MEMORY_BASIC_INFORMATION region;
    for (Address at = align_up(side.begin, kChunkBytes);
         at + bytes <= side.end && VirtualQuery(pointer_to(at), &region, sizeof region) != 0;
         at = align_up(at + region.RegionSize, kChunkBytes)) {
      if (region.State != MEM_FREE || region.RegionSize < bytes) continue;
      void* pages = VirtualAlloc(pointer_to(at), bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
      if (pages != nullptr) return pages;
      region.RegionSize = kChunkBytes;  // Another thread may have taken just this much.
    }
  }
  return nullptr;
}

}  // namespace

void* NearMemory::allocate(std::size_t bytes, AddressRange code) {
  bytes = std::bit_ceil(std::max(bytes, kSmallestBlock));
  Chunk* chunk = with_room_.find([&](const Chunk& it) {
    return it.block_bytes == bytes && reach_of(code).contains({address_of(&it), it.fresh.end});
  });
  if (chunk == nullptr) {
    const std::size_t mapped = align_up(sizeof(Chunk) + bytes, kChunkBytes);
    void* pages = map_near(code, mapped);
    if (pages == nullptr) return nullptr;
    const AddressRange blocks{address_of(pages) + sizeof(Chunk), address_of(pages) + mapped};
    chunk = new (pages) Chunk{.block_bytes = bytes, .fresh = blocks};
    with_room_.push_front(*chunk);
  }

  void* block = chunk->released;
  if (block != nullptr) {
    chunk->released = *static_cast<void**>(block);
  } else {
    block = pointer_to(chunk->fresh.begin);
    chunk->fresh.begin += bytes;
  }
  ++chunk->in_use;
  if (chunk->released == nullptr && chunk->fresh.size() < bytes) with_room_.remove(*chunk);
  return block;
}

void NearMemory::release(void* block) {
  Chunk& chunk = *pointer_to<Chunk>(align_down(address_of(block), kChunkBytes));
  if (!with_room_.is_listed(chunk)) with_room_.push_front(chunk);
  *static_cast<void**>(block) = chunk.released;
  chunk.released = block;
  if (--chunk.in_use != 0) return;
  with_room_.remove(chunk);
  VirtualFree(&chunk, 0, MEM_RELEASE);
}

}  // namespace stillpoint::os
