// What following code needs of RISC-V and of MIPS. On both, register 0 reads as zero, so a value
// that is relative to it is a constant.
#pragma once

#include "cpu/unwinding.hpp"
#include "unwind/follow/paths.hpp"

namespace stillpoint::risc {

using follow::Path;
using follow::Step;
using follow::Value;

// Each CPU has these two.
Step step(Path& path);
// Whether the instruction at `at` takes a constant from the stack pointer.
bool opens_frame(const Path& path, Address at);

constexpr std::uint32_t field(std::uint32_t word, unsigned low, unsigned count) {
  return word >> low & ((1U << count) - 1);
}
constexpr std::int32_t signed_field(std::uint32_t word, unsigned low, unsigned count) {
  return static_cast<std::int32_t>(word << (32 - low - count)) >> (32 - count);
}

constexpr Value constant(std::uint32_t number) { return Value::initial(0).plus(number); }
constexpr bool is_constant(Value value) { return value.kind == Value::kSum && value.base == 0; }

constexpr Value sum(Value a, Value b) {
  if (is_constant(a)) std::swap(a, b);
  if (!is_constant(b)) return {};
  return b.offset == 0 ? a : a.plus(b.offset);
}
constexpr Value difference(Value a, Value b) {
  return is_constant(b) ? sum(a, constant(-b.offset)) : Value{};
}

// kRegisterCount if walks do not track it.
inline unsigned float_register(unsigned index) { return cpu::register_in(32 + index); }

inline Step set(Path& path, unsigned number, Value value) {
  if (number != 0 && number < cpu::kRegisterCount) path.machine[number] = value;
  return Step::kWentOn;
}

// Compilers save and restore through the stack pointer, even in a frame with a frame pointer.
inline Step load(Path& path, unsigned number, unsigned base, std::int32_t offset) {
  const bool is_on_stack = base == cpu::kStackPointer;
  return set(path, number,
             is_on_stack ? path.machine.load(path.machine.sp().plus(offset)) : Value{});
}
inline Step store(Path& path, unsigned number, unsigned base, std::int32_t offset) {
  if (base != cpu::kStackPointer || number >= cpu::kRegisterCount) return Step::kWentOn;
  const Value value = path.machine[number];
  const bool is_untouched = value == Value::initial(value.base) && !is_constant(value);
  if (is_untouched || number == cpu::kLinkRegister || cpu::is_preserved(number)) {
    path.machine.store(path.machine.sp().plus(offset), value);
  }
  return Step::kWentOn;
}

inline Step call(Path& path) {
  for (unsigned number = 1; number < cpu::kInstructionPointer; ++number) {
    if (number != cpu::kStackPointer && !cpu::is_preserved(number)) path.machine[number] = {};
  }
  return Step::kCalled;
}

}  // namespace stillpoint::risc
