// Access to plain words that another thread may touch at the same time, with no ordering.
#pragma once

#include <atomic>
#include <type_traits>

namespace stillpoint {

template <typename T>
T load_relaxed(const T& word) {
  return std::atomic_ref<T>(const_cast<T&>(word)).load(std::memory_order_relaxed);
}

template <typename T>
void store_relaxed(T& word, std::type_identity_t<T> value) {
  std::atomic_ref<T>(word).store(value, std::memory_order_relaxed);
}

// For a counter with one writer at a time and readers anywhere.
template <typename T>
void add_relaxed(T& counter, std::type_identity_t<T> amount) {
  store_relaxed(counter, counter + amount);
}

}  // namespace stillpoint
