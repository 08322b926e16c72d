// Call chains through many distinct functions, with varied frames and no frame pointers.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "unwind/generated_code.hpp"

namespace stillpoint::bench {

using Chain = std::vector<testing::Link>;

inline constexpr std::size_t kNativeFunctions = 512;

// `depth` links chosen from the functions numbered `first` up to `end`, and then `leaf`.
Chain random_chain(std::mt19937& random, std::size_t depth, testing::ChainFunction leaf,
                   std::size_t first = 0, std::size_t end = kNativeFunctions);

}  // namespace stillpoint::bench
