// Memory that lies near a stretch of code, for tables that reach both by 32-bit offsets.
#pragma once

#include <stillpoint/address.hpp>

#include <cstddef>

#include "base/intrusive_list.hpp"

namespace stillpoint::os {

// For one thread at a time.
class NearMemory {
 public:
  // The block and `code` together span less than 4 GiB. Null if there is no room.
  void* allocate(std::size_t bytes, AddressRange code);
  void release(void* block);

 private:
  // Blocks of one size follow it, and each begins in its first 64 KiB.
  struct Chunk {
    ListLink<Chunk> link = {};
    std::size_t block_bytes = 0;
    AddressRange fresh;
    void* released = nullptr;  // Each holds the address of the next.
    std::size_t in_use = 0;
  };

  IntrusiveList<Chunk, &Chunk::link> with_room_;
};

}  // namespace stillpoint::os
