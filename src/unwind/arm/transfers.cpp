#include "unwind/arm/transfers.hpp"

#include <bit>

namespace stillpoint::arm {
namespace {

constexpr std::uint32_t kWord = 4;

bool is_frame_pointer(unsigned number) { return number == kR7 || number == kR11; }

void transfer_word(Path& path, bool loads, unsigned number, Value address) {
  if (loads) {
    path.machine[number] = path.machine.load(address);
  } else {
    path.machine.store(address, path.machine[number]);
  }
}

// The lowest address of `bytes` that the access covers. The base is updated.
Value begin_block(Path& path, Access access, std::uint32_t bytes) {
  const Value base = path.machine[access.base];
  const Value moved = base.plus(access.ascends ? bytes : -bytes);
  if (access.writes_back) path.machine[access.base] = moved;
  return (access.ascends ? base : moved).plus(access.offsets_first == access.ascends ? kWord : 0);
}

}  // namespace

Step transfer(Path& path, Access access, std::uint32_t offset, unsigned first, unsigned second) {
  const bool jumps = access.loads && first == kPc;
  if (access.base != kSp) {
    // The PLT jumps through ip, or through lr once it has pushed that for the lazy resolver.
    if (jumps && access.base == kLr) return transfer_list(path, kPop, 1U << kPc);
    if (jumps) return access.base == kIp ? leave(path) : Step::kLost;
    return access.loads && first == kSp ? overwrite(path, kSp) : Step::kWentOn;
  }
  const Value moved = path.machine.sp().plus(access.ascends ? offset : -offset);
  const Value address = access.offsets_first ? moved : path.machine.sp();
  if (access.writes_back) path.machine.sp() = moved;
  transfer_word(path, access.loads, first, address);
  if (second != first) transfer_word(path, access.loads, second, address.plus(kWord));
  return jumps ? path.return_to(path.machine[kPc]) : Step::kWentOn;
}

Step transfer_list(Path& path, Access access, std::uint32_t registers) {
  const bool jumps = access.loads && flag(registers, kPc);
  if (access.base != kSp) {
    return jumps || (access.loads && flag(registers, kSp)) ? Step::kLost : Step::kWentOn;
  }
  Value address = begin_block(path, access, kWord * std::popcount(registers));
  for (; registers != 0; registers &= registers - 1, address = address.plus(kWord)) {
    transfer_word(path, access.loads, std::countr_zero(registers), address);
  }
  return jumps ? path.return_to(path.machine[kPc]) : Step::kWentOn;
}

void transfer_vfp(Path& path, Access access, unsigned first, unsigned count) {
  constexpr unsigned kFirstPreserved = 16;
  constexpr unsigned kPreservedWords = 16;
  const Value lowest = begin_block(path, access, kWord * count);
  for (unsigned i = 0; i < count; ++i) {
    const unsigned index = first + i - kFirstPreserved;
    if (index < kPreservedWords)
      transfer_word(path, access.loads, kD8 + index, lowest.plus(kWord * i));
  }
}

void vfp_instruction(Path& path, std::uint32_t word) {
  const std::uint32_t kind = word & 0x0fbf0e00;
  if (kind != 0x0d2d0a00 && kind != 0x0cbd0a00) return;
  const unsigned low = field(word, 12, 4);
  const unsigned extra = field(word, 22, 1);
  const unsigned first = flag(word, 8) ? 2 * (extra << 4 | low) : low << 1 | extra;
  transfer_vfp(path, flag(word, 20) ? kPop : kPush, first, field(word, 0, 8));
}

// Arithmetic is followed only on the stack and frame pointers. Any other register may have been
// written unseen, so the stack pointer cannot be taken from one.
Step move(Path& path, unsigned to, unsigned from, std::uint32_t plus) {
  const auto holds_frame = [](unsigned number) {
    return number == kSp || is_frame_pointer(number);
  };
  if (to == kPc) return from == kLr && plus == 0 ? leave(path) : Step::kCalled;
  const bool is_copy = plus == 0 && to != kSp && from != kPc;
  if (!is_copy && !(holds_frame(to) && holds_frame(from))) return overwrite(path, to);
  path.machine[to] = plus == 0 ? path.machine[from] : path.machine[from].plus(plus);
  return Step::kWentOn;
}

Step overwrite(Path& path, unsigned number) {
  path.machine[number] = {};
  return number == kPc ? Step::kCalled : Step::kWentOn;
}

Step call(Path& path) {
  for (const unsigned number : {0U, 1U, 2U, 3U, unsigned{kIp}, unsigned{kLr}}) {
    path.machine[number] = {};
  }
  return Step::kCalled;
}

}  // namespace stillpoint::arm
