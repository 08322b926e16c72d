#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/memory.hpp>

#include <cstddef>
#include <new>

namespace stillpoint {

// Objects on pages that are never given back. Each is constructed once and keeps its contents
// between uses, so a stale pointer is safe to follow. The first needs no system call.
template <typename T>
class Pool {
 public:
  // Null if memory ran out.
  T* take() {
    if (T* reused = free_) {
      free_ = reused->next_free;
      return reused;
    }
    if (created_ == 0) fresh_ = AddressRange::of(first_, sizeof first_);
    if (fresh_.size() < sizeof(T)) {
      void* pages = map_pages(kChunkBytes);
      if (pages == nullptr) return nullptr;
      fresh_ = AddressRange::of(pages, kChunkBytes);
    }
    T* object = new (pointer_to(fresh_.begin)) T(created_++);
    fresh_.begin += sizeof(T);
    return object;
  }

  void give_back(T& object) {
    object.next_free = free_;
    free_ = &object;
  }

 private:
  static constexpr std::size_t kChunkBytes = std::size_t{64} << 10;

  alignas(T) std::byte first_[sizeof(T)] = {};
  T* free_ = nullptr;
  AddressRange fresh_;
  unsigned created_ = 0;
};

}  // namespace stillpoint
