// RV64GC, as far as it bears on a frame.

#include <sys/syscall.h>

#include <initializer_list>

#include "unwind/risc/decoder.hpp"

namespace stillpoint::risc {
namespace {

constexpr unsigned kTailCall = 6;  // t1, which the `tail` sequence jumps through and a PLT links.
constexpr unsigned kCallNumber = 17;
constexpr std::uint32_t kLoadLinkMap = 0x0082b283;  // ld t0, 8(t0), as lazy binding begins.

// A number is scattered over an instruction. `places` has where each bit from `top` down belongs,
// or -1. The first is the sign, if `is_signed`.
std::int32_t gather(std::uint32_t word, unsigned top, std::initializer_list<int> places,
                    bool is_signed = true) {
  std::uint32_t number = 0;
  for (const int place : places) {
    if (place >= 0) number |= field(word, top, 1) << place;
    --top;
  }
  return signed_field(number, 0, is_signed ? *places.begin() + 1 : 31);
}

std::int32_t small_number(std::uint32_t word) {
  return gather(word, 12, {5, -1, -1, -1, -1, -1, 4, 3, 2, 1, 0});
}
std::int32_t stack_adjustment(std::uint32_t word) {
  return gather(word, 12, {9, -1, -1, -1, -1, -1, 4, 6, 8, 7, 5});
}

bool opens_or_closes_frame(std::uint32_t half) { return (half & 0xef83) == 0x6101; }  // addi16sp

// A switch adds an entry to the address of its table. What follows its jump is one of the cases.
bool is_from_table(const Path& path, Address at, unsigned target) {
  constexpr Address kScheduledWithin = 64;
  for (Address before = at - 2; at - before <= kScheduledWithin; before -= 2) {
    const auto word = path.read<std::uint32_t>(before);
    const bool adds =
        (word & 0xfe00707f) == 0x33 || ((word & 0xf003) == 0x9002 && field(word, 2, 5) != 0);
    if (adds && field(word, 7, 5) == target) return true;
  }
  return false;
}

// A jump through a register may be within the function. These are the kinds that are not.
Step jump_through(Path& path, Address at, unsigned link, unsigned target) {
  if (link == cpu::kRa) return call(path);
  const auto before = path.read<std::uint32_t>(at - 4);
  const bool is_tail_call =
      target == kTailCall && (field(before, 0, 7) == 0x17 || opens_or_closes_frame(before >> 16));
  const bool leaves =
      link == kTailCall || target == cpu::kRa || is_tail_call || before == kLoadLinkMap;
  if (leaves) return path.return_to(path.machine[cpu::kRa]);
  return link == 0 && is_from_table(path, at, target) ? Step::kCalled : Step::kLost;
}

Step step_compressed(Path& path, Address at, std::uint32_t word) {
  follow::Machine& machine = path.machine;
  const unsigned first = field(word, 7, 5);
  const unsigned second = field(word, 2, 5);
  const std::int32_t load_offset = gather(word, 12, {5, -1, -1, -1, -1, -1, 4, 3, 8, 7, 6}, false);
  const std::int32_t store_offset = gather(word, 12, {5, 4, 3, 8, 7, 6}, false);
  switch (field(word, 0, 2) << 4 | field(word, 13, 3)) {
    case 0x00:  // addi4spn
      if (word == 0) return Step::kLost;
      return set(path, 8 + second % 8,
                 machine.sp().plus(gather(word, 12, {5, 4, 9, 8, 7, 6, 2, 3}, false)));
    case 0x02:  // lw, ld
    case 0x03:
      return set(path, 8 + second % 8, {});
    case 0x10:
      return set(path, first, machine[first].plus(small_number(word)));
    case 0x11:  // addiw, slli, lwsp
    case 0x20:
    case 0x22:
      return set(path, first, {});
    case 0x12:
      return set(path, first, constant(small_number(word)));
    case 0x13:
      return set(path, first,
                 first == cpu::kSp ? machine.sp().plus(stack_adjustment(word))
                                   : constant(small_number(word) << 12));
    case 0x14:
      return set(path, 8 + first % 8, {});
    case 0x15:
      return path.jump_if(true, at + gather(word, 12, {11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5}));
    case 0x16:
    case 0x17:
      return path.jump_if(path.toss(), at + gather(word, 12, {8, 4, 3, -1, -1, -1, 7, 6, 2, 1, 5}));
    case 0x21:
      return load(path, float_register(first), cpu::kSp, load_offset);
    case 0x23:
      return load(path, first, cpu::kSp, load_offset);
    case 0x24:  // mv, add, jr, jalr, ebreak
      if (second != 0)
        return set(path, first, sum(machine[field(word, 12, 1) * first], machine[second]));
      return first == 0 ? Step::kLost : jump_through(path, at, field(word, 12, 1), first);
    case 0x25:
      return store(path, float_register(second), cpu::kSp, store_offset);
    case 0x27:
      return store(path, second, cpu::kSp, store_offset);
    default:
      return Step::kWentOn;
  }
}

}  // namespace

Step step(Path& path) {
  const Address at = path.pc;
  if (const auto half = path.read<std::uint16_t>(at); field(half, 0, 2) != 3) {
    path.pc += 2;
    return step_compressed(path, at, half);
  }
  path.pc += 4;
  follow::Machine& machine = path.machine;
  const auto word = path.read<std::uint32_t>(at);
  const unsigned to = field(word, 7, 5);
  const unsigned width = field(word, 12, 3);
  const unsigned first = field(word, 15, 5);
  const unsigned second = field(word, 20, 5);
  const std::int32_t immediate = signed_field(word, 20, 12);
  const std::int32_t store_offset = signed_field(word, 25, 7) * 32 + static_cast<std::int32_t>(to);
  switch (field(word, 0, 7)) {
    case 0x03:
      return width == 3 ? load(path, to, first, immediate) : set(path, to, {});
    case 0x07:
      return width == 3 ? load(path, float_register(to), first, immediate) : Step::kWentOn;
    case 0x23:
      return width == 3 ? store(path, second, first, store_offset) : Step::kWentOn;
    case 0x27:
      return width == 3 ? store(path, float_register(second), first, store_offset) : Step::kWentOn;
    case 0x13:
      return set(path, to, width == 0 ? sum(machine[first], constant(immediate)) : Value{});
    case 0x33:
      if (width != 0 || field(word, 25, 5) != 0) return set(path, to, {});
      return set(path, to,
                 (field(word, 30, 1) != 0 ? difference : sum)(machine[first], machine[second]));
    case 0x37:
      return set(path, to, constant(word & ~0xfffU));
    case 0x17:  // auipc, the 32-bit operations and the atomic ones
    case 0x1b:
    case 0x2f:
    case 0x3b:
      return set(path, to, {});
    case 0x63:
      return path.jump_if(path.toss(), at + gather(word, 31, {12, 10, 9, 8, 7, 6, 5}) +
                                           gather(word, 11, {4, 3, 2, 1, 11}, false));
    case 0x67:
      return jump_through(path, at, to, first);
    case 0x6f:
      if (to != 0) return to == cpu::kRa ? call(path) : Step::kLost;
      return path.jump_if(true, at + gather(word, 31, {20, 10, 9,  8,  7,  6,  5,  4,  3,  2,
                                                       1,  11, 19, 18, 17, 16, 15, 14, 13, 12}));
    case 0x73:
      if (word == 0x73 && machine[kCallNumber] == constant(SYS_exit)) return Step::kEndedThread;
      return word == 0x100073 ? Step::kLost : Step::kWentOn;
    default:
      return word == 0 ? Step::kLost : Step::kWentOn;
  }
}

bool opens_frame(const Path& path, Address at) {
  const auto half = path.read<std::uint16_t>(at);
  return (half & 0xff83) == 0x1101 || (half & 0xff83) == 0x7101 ||
         (path.read<std::uint32_t>(at) & 0x800fffff) == 0x80010113;
}

}  // namespace stillpoint::risc
