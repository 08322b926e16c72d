// For a CPU whose port has no vector loops.
#pragma once

#include "cpu/lanes.hpp"

namespace stillpoint::cpu {

using WideLanes = OneLane;

}  // namespace stillpoint::cpu
