// The one file that is compiled with the CPU's wider instructions.
#include "collect/sieve.hpp"

#include STILLPOINT_WIDE_LANES_HEADER

namespace stillpoint::gc {

constinit const Sifter kWideSifter = sift<cpu::WideLanes>;

}  // namespace stillpoint::gc
