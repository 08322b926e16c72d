// What two unwinders are compared by.
#pragma once

#include <span>
#include <vector>

#include "cpu/unwinding.hpp"

namespace stillpoint::testing {

// libgcc gives out no others.
inline constexpr auto kGeneralPreserved =
    std::span(cpu::kPreserved).first(cpu::kPreservedGeneralCount);

struct Sighting {
  Address ip;
  Address sp;  // Not where a signal came, since libgcc then has its own idea on some CPUs.
  std::vector<Address> registers;
  bool operator==(const Sighting&) const = default;
};

}  // namespace stillpoint::testing
