// Finds a way through a function's branches.
//
// Any path will do, so each try tosses a coin at every branch and nothing has to be remembered. The
// coin is seeded, so an address always gets the same answer.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstdint>
#include <cstring>

#include "unwind/follow/machine.hpp"

namespace stillpoint::follow {

// What one instruction came to.
enum class Step : std::uint8_t {
  kWentOn,
  kCalled,    // Or jumped to a computed place. Either way, what follows may be no part of the
              // function.
  kReturned,  // To `return_address`.
  kEndedThread,
  kLost,
};

struct Path {
  Machine machine;
  AddressRange code;  // All that may be read.
  Address pc;
  Value return_address = {};
  unsigned calls = 0;
  std::uint32_t decoder_state = 0;
  std::uint32_t coins = 0;  // Zero never comes up heads.

  bool toss() {
    coins ^= coins << 13;
    coins ^= coins >> 17;
    coins ^= coins << 5;
    return (coins & 0x100) != 0;
  }
  Step jump_if(bool taken, Address target) {
    if (taken) pc = target;
    return Step::kWentOn;
  }
  Step return_to(Value address) {
    return_address = address;
    return Step::kReturned;
  }

  // Zero outside the code.
  template <typename T>
  T read(Address at) const {
    T value{};
    if (code.contains(at) && code.end - at >= sizeof value) {
      std::memcpy(&value, pointer_to(at), sizeof value);
    }
    return value;
  }
};

// Carries out the instruction at `pc`, which lies in the code.
using Decoder = FunctionRef<Step(Path&)>;

// Runs `path` from where it stands to an end that `accept` likes, and says which. What follows a
// call that never returns is not part of the function, so the path with the fewest calls is taken.
Step find_path(Path& path, Decoder decode, FunctionRef<bool(const Path&)> accept);

}  // namespace stillpoint::follow
