#include "unwind/expression.hpp"

#include <climits>
#include <cstdint>
#include <utility>

#include "unwind/byte_reader.hpp"

namespace stillpoint::dwarf {
namespace {

// DW_OP_*.
enum Operation : std::uint8_t {
  kAddress = 0x03,
  kDereference = 0x06,
  kConstant1 = 0x08,
  kConstant1Signed,
  kConstant2,
  kConstant2Signed,
  kConstant4,
  kConstant4Signed,
  kConstant8,
  kConstant8Signed,
  kConstantLeb,
  kConstantLebSigned,
  kDuplicate,
  kDrop,
  kOver,
  kPick,
  kSwap,
  kRotate,
  kAbsolute = 0x19,
  kAnd,
  kDivide,
  kMinus,
  kModulo,
  kMultiply,
  kNegate,
  kNot,
  kOr,
  kPlus,
  kPlusConstant,
  kShiftLeft,
  kShiftRight,
  kShiftRightSigned,
  kXor,
  kBranch,
  kEqual,
  kAtLeast,
  kGreater,
  kAtMost,
  kLess,
  kUnequal,
  kSkip,
  kLiteral0 = 0x30,
  kRegister0 = 0x50,
  kBaseRegister0 = 0x70,
  kRegisterExtended = 0x90,
  kBaseRegisterExtended = 0x92,
  kDereferenceSize = 0x94,
  kNoOperation = 0x96,
};

constexpr unsigned kMaxDepth = 32;
constexpr unsigned kMaxSteps = 1024;  // Branches can go backwards.
constexpr unsigned kWordBits = sizeof(Address) * CHAR_BIT;

using Signed = std::intptr_t;

std::optional<Address> combine(std::uint8_t operation, Address left, Address right) {
  const auto signed_left = static_cast<Signed>(left);
  const auto signed_right = static_cast<Signed>(right);
  switch (operation) {
    case kAnd:
      return left & right;
    case kOr:
      return left | right;
    case kXor:
      return left ^ right;
    case kPlus:
      return left + right;
    case kMinus:
      return left - right;
    case kMultiply:
      return left * right;
    case kDivide:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : static_cast<Address>(signed_left / signed_right);
    case kModulo:
      if (right == 0) return std::nullopt;
      return left % right;
    case kShiftLeft:
      return right < kWordBits ? left << right : 0;
    case kShiftRight:
      return right < kWordBits ? left >> right : 0;
    case kShiftRightSigned:
      return signed_left >> (right < kWordBits ? right : kWordBits - 1);
    case kEqual:
      return left == right;
    case kUnequal:
      return left != right;
    case kAtLeast:
      return signed_left >= signed_right;
    case kGreater:
      return signed_left > signed_right;
    case kAtMost:
      return signed_left <= signed_right;
    case kLess:
      return signed_left < signed_right;
    default:
      return std::nullopt;
  }
}

// After the first failure it runs on harmlessly to the end of the step.
class Machine {
 public:
  Machine(AddressRange code, const SavedRegisters& registers, StackMemory& memory)
      : code_(code), in_(code), registers_(registers), memory_(memory) {}

  Evaluation run(std::optional<Address> pushed) {
    if (pushed) push(*pushed);
    for (unsigned steps = 0; !in_.at_end() && failure_ == WalkEnd::kNone; ++steps) {
      step(in_.byte());
      if (steps == kMaxSteps || !in_.ok()) fail(WalkEnd::kBadRules);
    }
    const Address value = pop();
    return {value, failure_};
  }

 private:
  void step(std::uint8_t operation) {
    if (operation >= kLiteral0 && operation < kRegister0) return push(operation - kLiteral0);
    if (operation >= kRegister0 && operation < kBaseRegister0) {
      return push(register_value(operation - kRegister0));
    }
    if (operation >= kBaseRegister0 && operation < kRegisterExtended) {
      return push(register_value(operation - kBaseRegister0) + in_.signed_leb());
    }
    switch (operation) {
      case kAddress:
        return push(in_.read<Address>());
      case kConstant1:
        return push(in_.byte());
      case kConstant1Signed:
        return push(static_cast<Signed>(in_.read<std::int8_t>()));
      case kConstant2:
        return push(in_.read<std::uint16_t>());
      case kConstant2Signed:
        return push(in_.read<std::int16_t>());
      case kConstant4:
        return push(in_.read<std::uint32_t>());
      case kConstant4Signed:
        return push(in_.read<std::int32_t>());
      case kConstant8:
      case kConstant8Signed:
        return push(in_.read<std::uint64_t>());
      case kConstantLeb:
        return push(in_.unsigned_leb());
      case kConstantLebSigned:
        return push(in_.signed_leb());
      case kRegisterExtended:
        return push(register_value(in_.unsigned_leb()));
      case kBaseRegisterExtended: {
        const Address base = register_value(in_.unsigned_leb());
        return push(base + in_.signed_leb());
      }
      case kDereference:
        return push(load(pop(), sizeof(Address)));
      case kDereferenceSize:
        return push(load(pop(), in_.byte()));
      case kDuplicate:
        return push(below(0));
      case kOver:
        return push(below(1));
      case kPick:
        return push(below(in_.byte()));
      case kDrop:
        pop();
        return;
      case kSwap:
        return std::swap(below(0), below(1));
      case kRotate:
        std::swap(below(0), below(1));
        return std::swap(below(1), below(2));
      case kAbsolute:
        if (static_cast<Signed>(below(0)) < 0) push(-pop());
        return;
      case kNegate:
        return push(-pop());
      case kNot:
        return push(~pop());
      case kPlusConstant:
        return push(pop() + in_.unsigned_leb());
      case kSkip:
        return jump_if(true);
      case kBranch:
        return jump_if(pop() != 0);
      case kNoOperation:
        return;
      default: {
        const Address right = pop();
        const std::optional<Address> result = combine(operation, pop(), right);
        return result ? push(*result) : fail(WalkEnd::kBadRules);
      }
    }
  }

  void jump_if(bool taken) {
    const auto distance = in_.read<std::int16_t>();
    if (!taken || !in_.ok()) return;
    const Address target = in_.position() + distance;
    if (target < code_.begin || target > code_.end) return fail(WalkEnd::kBadRules);
    in_ = ByteReader({target, code_.end});
  }

  Address register_value(std::uint64_t column) {
    const unsigned number = cpu::register_in(column);
    if (number < cpu::kRegisterCount && registers_.has(number)) return registers_.value(number);
    fail(WalkEnd::kUnknownRegister);
    return 0;
  }

  Address load(Address address, std::size_t size) {
    if (!memory_.readable(address, size)) fail(WalkEnd::kUnreadableStack);
    if (failure_ != WalkEnd::kNone) return 0;
    if (size == sizeof(Address)) return load_unchecked<Address>(address);
    if (size == 4) return load_unchecked<std::uint32_t>(address);
    if (size == 2) return load_unchecked<std::uint16_t>(address);
    if (size == 1) return load_unchecked<std::uint8_t>(address);
    fail(WalkEnd::kBadRules);
    return 0;
  }

  Address& below(unsigned count) {
    if (count < depth_) return stack_[depth_ - 1 - count];
    fail(WalkEnd::kBadRules);
    return scrap_;
  }
  Address pop() {
    const Address value = below(0);
    if (depth_ != 0) --depth_;
    return value;
  }
  void push(Address value) {
    if (depth_ == kMaxDepth) return fail(WalkEnd::kBadRules);
    stack_[depth_++] = value;
  }
  void fail(WalkEnd reason) {
    if (failure_ == WalkEnd::kNone) failure_ = reason;
  }

  const AddressRange code_;
  ByteReader in_;
  const SavedRegisters& registers_;
  StackMemory& memory_;
  WalkEnd failure_ = WalkEnd::kNone;
  unsigned depth_ = 0;
  Address scrap_ = 0;
  Address stack_[kMaxDepth];
};

}  // namespace

Evaluation evaluate(AddressRange code, const SavedRegisters& registers, StackMemory& memory,
                    std::optional<Address> pushed) {
  return Machine(code, registers, memory).run(pushed);
}

}  // namespace stillpoint::dwarf
