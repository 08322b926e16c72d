// What ARM's two instruction sets and its unwind tables all do to a frame. Nothing here depends on
// the CPU that it is built for, so it can be fuzzed anywhere.
#pragma once

#include <cstdint>

#include "unwind/follow/paths.hpp"

namespace stillpoint::arm {

using follow::Path;
using follow::Step;
using follow::Value;

// Numbered as in a Context.
enum Register : unsigned { kR7 = 7, kR11 = 11, kIp, kSp, kLr, kPc, kD8 };

constexpr std::uint32_t field(std::uint32_t word, unsigned lowest, unsigned count) {
  return (word >> lowest) & ((1U << count) - 1);
}
constexpr bool flag(std::uint32_t word, unsigned position) { return field(word, position, 1) != 0; }
constexpr Address sign_extended(std::uint32_t value, unsigned bits) {
  return static_cast<std::int32_t>(value << (32 - bits)) >> (32 - bits);
}

// The bits of a load or store, which lie alike in both instruction sets.
struct Access {
  unsigned base;
  bool loads;
  bool ascends;
  bool offsets_first;
  bool writes_back;
};
inline constexpr Access kPush{kSp, false, false, true, true};
inline constexpr Access kPop{kSp, true, true, false, true};

// `second` is the other register of a pair, or the same as `first`.
Step transfer(Path& path, Access access, std::uint32_t offset, unsigned first, unsigned second);
Step transfer_list(Path& path, Access access, std::uint32_t registers);
// `first` and `count` are in words of the VFP registers.
void transfer_vfp(Path& path, Access access, unsigned first, unsigned count);
// Does nothing unless it is a vpush or vpop, which are encoded alike in both sets.
void vfp_instruction(Path& path, std::uint32_t word);

Step move(Path& path, unsigned to, unsigned from, std::uint32_t plus = 0);
Step overwrite(Path& path, unsigned number);
Step call(Path& path);
// A jump through a register leaves the function, unless it is a computed goto.
inline Step leave(Path& path) { return path.return_to(path.machine[kLr]); }

// Decoders, for a path whose pc has no Thumb bit.
Step step_thumb(Path& path);
Step step_a32(Path& path);

// Whether the instruction that ends at the path's pc is a call of that set.
bool follows_thumb_call(const Path& path);
bool follows_a32_call(const Path& path);

// Where the last prologue in `range` that saves the link register begins, or zero.
Address thumb_prologue_in(const Path& path, AddressRange range);
Address a32_prologue_in(const Path& path, AddressRange range);

}  // namespace stillpoint::arm
