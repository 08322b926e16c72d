#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>

#include "os/windows/win32.hpp"

namespace stillpoint::os {

// Slots that any thread may look through or add to at any time, with no lock and no limit. They
// start as zero and never move. Whether one is in use is for the slot itself to say.
template <typename Slot, std::size_t kInPlace = 1>
class SlotPool {
 public:
  // The first for which `matches` is true, or null.
  Slot* find(auto&& matches) {
    std::size_t left = count_.load(std::memory_order_seq_cst);
    std::span<Slot> slots = in_place_;
    for (std::atomic<Chunk*>* link = &first_;;) {
      for (Slot& slot : slots.first(std::min(left, slots.size()))) {
        if (matches(slot)) return &slot;
      }
      if (left <= slots.size()) return nullptr;
      left -= slots.size();
      Chunk* chunk = link->load(std::memory_order_acquire);
      slots = chunk->slots;
      link = &chunk->next;
    }
  }

  void for_each(auto&& visit) {
    find([&](Slot& slot) {
      visit(slot);
      return false;
    });
  }

  // Adds slots until `try_claim` succeeds on one. Null if memory ran out.
  Slot* claim(auto&& try_claim) {
    for (;;) {
      std::size_t count = count_.load(std::memory_order_seq_cst);
      if (Slot* slot = find(try_claim)) return slot;
      if (!make_room(count + 1)) return nullptr;
      count_.compare_exchange_strong(count, count + 1);
    }
  }

  // When no other thread can be using it.
  void release() {
    count_.store(0);
    for (Chunk* chunk = first_.exchange(nullptr); chunk != nullptr;) {
      Chunk* next = chunk->next.load();
      VirtualFree(chunk, 0, MEM_RELEASE);
      chunk = next;
    }
  }

 private:
  static constexpr std::size_t kPerChunk = (60 << 10) / sizeof(Slot);

  struct Chunk {
    std::atomic<Chunk*> next;
    Slot slots[kPerChunk];
  };

  bool make_room(std::size_t count) {
    std::atomic<Chunk*>* link = &first_;
    for (std::size_t room = kInPlace; room < count; room += kPerChunk) {
      if (link->load(std::memory_order_acquire) == nullptr) {
        void* pages =
            VirtualAlloc(nullptr, sizeof(Chunk), MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
        if (pages == nullptr) return false;
        Chunk* none = nullptr;
        if (!link->compare_exchange_strong(none, static_cast<Chunk*>(pages))) {
          VirtualFree(pages, 0, MEM_RELEASE);
        }
      }
      link = &link->load(std::memory_order_acquire)->next;
    }
    return true;
  }

  std::atomic<std::size_t> count_{0};
  std::atomic<Chunk*> first_{nullptr};
  Slot in_place_[kInPlace] = {};
};

}  // namespace stillpoint::os
