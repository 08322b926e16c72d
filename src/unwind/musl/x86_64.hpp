#pragma once

#include "unwind/follow/paths.hpp"

namespace stillpoint::x86_64 {

// A decoder for compiled C. Registers go by their DWARF numbers. It is lost at AVX instructions.
follow::Step step(follow::Path& path);

}  // namespace stillpoint::x86_64
