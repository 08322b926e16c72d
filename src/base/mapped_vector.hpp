// A growable array on mapped pages, for code that may not call malloc.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/check.hpp"

namespace stillpoint {

// Growing may move the elements, and reports failure instead of throwing. There is no
// destructor, so that a global one needs no exit handler and outlives every thread: whoever
// owns a shorter-lived one calls release().
template <typename T>
  requires std::is_trivially_copyable_v<T>
class MappedVector {
 public:
  constexpr MappedVector() = default;
  MappedVector(const MappedVector&) = delete;
  MappedVector& operator=(const MappedVector&) = delete;

  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }

  T* data() const { return elements_; }
  T* begin() const { return elements_; }
  T* end() const { return elements_ + size_; }
  T& operator[](std::size_t index) const {
    SP_ASSERT(index < size_);
    return elements_[index];
  }
  T& back() const { return (*this)[size_ - 1]; }

  [[nodiscard]] bool reserve(std::size_t count) { return count <= capacity_ || grow(count); }

  [[nodiscard]] bool push_back(const T& element) {
    if (!reserve(size_ + 1)) return false;
    elements_[size_++] = element;
    return true;
  }

  // New elements are value-initialised.
  [[nodiscard]] bool resize(std::size_t count) {
    if (!reserve(count)) return false;
    if (count > size_) std::fill(end(), elements_ + count, T{});
    size_ = count;
    return true;
  }

  // Drops elements, or adopts those that were written directly into reserved space.
  void set_size(std::size_t count) {
    SP_ASSERT(count <= capacity_);
    size_ = count;
  }

  T pop_back() { return elements_[--size_]; }
  void clear() { size_ = 0; }

  // Gives back the pages beyond `count` elements or the present size, whichever is more.
  void shrink_to(std::size_t count) {
    count = std::max(count, size_);
    if (count == 0) {
      release();
    } else if (count < capacity_ / 2) {
      static_cast<void>(remap(count));
    }
  }

  void release() {
    if (elements_ != nullptr) unmap_pages(elements_, mapped_bytes(capacity_));
    elements_ = nullptr;
    size_ = capacity_ = 0;
  }

 private:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
  static constexpr std::size_t kElementBytes = sizeof(T);

  static std::size_t mapped_bytes(std::size_t count) {
    return align_up(count * kElementBytes, page_size());
  }

  SP_NOINLINE bool grow(std::size_t count) {
    if (count > PTRDIFF_MAX / 2 / kElementBytes) return false;
    return remap(std::max(count, 2 * capacity_)) || remap(count);
  }

  bool remap(std::size_t count) {
    const std::size_t bytes = mapped_bytes(count);
    void* pages = elements_ == nullptr ? map_pages(bytes)
                                       : remap_pages(elements_, mapped_bytes(capacity_), bytes);
    if (pages == nullptr) return false;
    elements_ = static_cast<T*>(pages);
    capacity_ = bytes / kElementBytes;
    return true;
  }

  T* elements_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace stillpoint
