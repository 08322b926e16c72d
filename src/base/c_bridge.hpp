// For the C interfaces, whose handles are the C++ objects themselves.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <new>
#include <type_traits>

namespace stillpoint {

template <typename Object, typename Handle>
auto& unwrap(Handle* handle) {
  using Result = std::conditional_t<std::is_const_v<Handle>, const Object, Object>;
  return *reinterpret_cast<Result*>(handle);
}

// Builds an object in storage that the C caller supplies.
template <typename Object, typename Storage>
Object& construct_in(Storage* storage, auto... arguments) {
  static_assert(sizeof(Object) <= sizeof(Storage));
  static_assert(alignof(Object) <= alignof(Storage));
  return *new (storage) Object(arguments...);
}

inline std::chrono::nanoseconds to_duration(std::uint64_t nanoseconds) {
  return std::chrono::nanoseconds(std::min<std::uint64_t>(nanoseconds, INT64_MAX));
}

}  // namespace stillpoint
