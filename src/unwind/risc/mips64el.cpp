// MIPS64 up to release 5, as far as it bears on a frame. A branch and its delay slot are one step,
// as they are to a signal.

#include <sys/syscall.h>

#include "unwind/risc/decoder.hpp"

namespace stillpoint::risc {
namespace {

constexpr std::uint32_t kHandOverLink = 0x03e07825;  // move $15, ra

struct Instruction {
  std::uint32_t word;
  unsigned operation = field(word, 26, 6);
  unsigned source = field(word, 21, 5);
  unsigned target = field(word, 16, 5);
  unsigned destination = field(word, 11, 5);
  unsigned function = field(word, 0, 6);
  std::int32_t immediate = signed_field(word, 0, 16);
};

Step step_special(Path& path, const Instruction& in) {
  const Value first = path.machine[in.source];
  const Value second = path.machine[in.target];
  switch (in.function) {
    case 0x0c:
      if (path.machine[cpu::kV0] == constant(SYS_exit)) return Step::kEndedThread;
      return set(path, cpu::kV0, {});
    case 0x0d:  // break
      return Step::kLost;
    case 0x25:  // or, which is how a move is written
      return set(path, in.destination, in.target == 0 ? first : Value{});
    case 0x2d:
      return set(path, in.destination, sum(first, second));
    case 0x2f:
      return set(path, in.destination, difference(first, second));
    default:
      // A trap has a code where others have their destination.
      return in.function / 8 == 6 ? Step::kWentOn : set(path, in.destination, {});
  }
}

Step step_plain(Path& path, const Instruction& in) {
  const Value source = path.machine[in.source];
  switch (in.operation) {
    case 0x00:
      return step_special(path, in);
    case 0x09:  // addiu, daddiu
    case 0x19:
      return set(path, in.target, source.plus(in.immediate));
    case 0x0d:
      return set(path, in.target,
                 is_constant(source) ? constant(source.offset | field(in.word, 0, 16)) : Value{});
    case 0x0f:
      return set(path, in.target, constant(in.word << 16));
    case 0x35:
      return load(path, float_register(in.target), in.source, in.immediate);
    case 0x37:
      return load(path, in.target, in.source, in.immediate);
    case 0x3d:
      return store(path, float_register(in.target), in.source, in.immediate);
    case 0x3f:
      return store(path, in.target, in.source, in.immediate);
    default:
      // Arithmetic with an immediate, and narrow loads.
      return in.operation / 8 == 1 || in.operation / 8 == 4 ? set(path, in.target, {})
                                                            : Step::kWentOn;
  }
}

}  // namespace

Step step(Path& path) {
  const Instruction in{path.read<std::uint32_t>(path.pc)};
  path.pc += 4;
  const bool is_indirect = in.operation == 0 && in.function / 2 == 4;
  const bool tests_sign = in.operation == 1 && field(in.target, 2, 2) == 0;
  if (!is_indirect && !tests_sign && (in.operation & ~0x13U) != 4 &&
      (in.operation != 0x11 || in.source != 8)) {
    return in.operation / 2 == 1 ? Step::kLost : step_plain(path, in);  // j, jal: not in PIC.
  }

  const Address destination = path.pc + Address{4} * in.immediate;
  const Value link = path.machine[cpu::kRa];
  // A stub for lazy binding gives the resolver its own return address, and is not returned to.
  if (is_indirect && (path.read<std::uint32_t>(path.pc - 8) & ~8U) == kHandOverLink) {
    return path.return_to(link);
  }
  if (step_plain(path, {path.read<std::uint32_t>(path.pc)}) != Step::kWentOn) return Step::kLost;
  path.pc += 4;
  if (is_indirect ? in.function == 9 : tests_sign && in.target >= 16) return call(path);
  if (is_indirect && in.source == cpu::kRa) return path.return_to(link);
  // Any other jump through a register is a switch, and what follows it is one of the cases.
  if (is_indirect)
    return in.source == cpu::kT9 ? path.return_to(path.machine[cpu::kRa]) : Step::kCalled;
  const bool always = in.operation == 4 && in.source == in.target;
  return path.jump_if(always || path.toss(), destination);
}

bool opens_frame(const Path& path, Address at) {
  return at % 4 == 0 && path.read<std::uint32_t>(at) >> 15 == 0x67bd8000 >> 15;
}

}  // namespace stillpoint::risc
