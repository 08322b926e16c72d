#include "unwind/cfa_program.hpp"

#include <algorithm>
#include <cstring>

namespace stillpoint::dwarf {
namespace {

// Compilers nest one deep. Each level costs a row of a signal handler's stack.
constexpr unsigned kMaxRemembered = 6;
constexpr std::uint8_t kOperandMask = 0x3f;

class Interpreter {
 public:
  Interpreter(const Fde& fde, Address pc, Row& row)
      : cie_(fde.cie), row_(row), location_(fde.code.begin), pc_(pc) {}

  bool run(AddressRange instructions) {
    ByteReader in(instructions);
    while (!in.at_end() && location_ <= pc_) execute(in);
    return in.ok();
  }

  // Goes on to the row at `pc`, and returns where the next one begins.
  Address run_to(Address pc, ByteReader& in) {
    pc_ = pc;
    while (!in.at_end() && location_ <= pc_) execute(in);
    return location_ > pc_ ? location_ : ~Address{0};
  }

  // What kRestore goes back to.
  void keep_initial_row() {
    std::memcpy(initial_, &row_, sizeof row_);
    has_initial_ = true;
  }

 private:
  SP_ALWAYS_INLINE void execute(ByteReader& in) {
    const std::uint8_t code = in.byte();
    const std::uint8_t low = code & kOperandMask;
    if (code == kDefineCfaOffset) {
      row_.cfa_offset = in.unsigned_leb();
    } else if (code >= kRestore) {
      restore(low);
    } else if (code >= kOffset) {
      set(low, Rule::kAtOffset, scaled(in.unsigned_leb()));
    } else if (code >= kAdvance) {
      advance(low);
    } else if (code != kNop) {
      ByteReader copy = in;  // Lets `in` stay in registers.
      execute_extended(code, copy);
      in = copy;
    }
  }

  void execute_extended(std::uint8_t code, ByteReader& in) {
    switch (code) {
      case kSetLocation:
        location_ = in.pointer(cie_.pointer_encoding);
        return;
      case kAdvance1:
        return advance(in.byte());
      case kAdvance2:
        return advance(in.read<std::uint16_t>());
      case kAdvance4:
        return advance(in.read<std::uint32_t>());
      case kRememberState:
        if (depth_ == kMaxRemembered) return in.fail();
        std::memcpy(remembered_[depth_++], &row_, sizeof row_);
        return;
      case kRestoreState:
        if (depth_ == 0) return in.fail();
        std::memcpy(&row_, remembered_[--depth_], sizeof row_);
        return;
      case kDefineCfa:
      case kDefineCfaSigned:
      case kDefineCfaRegister:
        row_.cfa_register = cpu::register_in(in.unsigned_leb());
        row_.cfa_expression = 0;
        if (code == kDefineCfa) row_.cfa_offset = in.unsigned_leb();
        if (code == kDefineCfaSigned) row_.cfa_offset = scaled(in.signed_leb());
        return;
      case kDefineCfaOffsetSigned:
        row_.cfa_offset = scaled(in.signed_leb());
        return;
      case kDefineCfaExpression:
        row_.cfa_expression = skip_block(in);
        return;
      case kArgumentsSize:
        in.unsigned_leb();
        return;
      case kToggleSignature:
        if (!cpu::kSignsReturnAddresses) in.fail();
        return;
      default:
        return execute_for_register(code, in.unsigned_leb(), in);
    }
  }

  void execute_for_register(std::uint8_t code, std::uint64_t column, ByteReader& in) {
    switch (code) {
      case kOffsetExtended:
        return set(column, Rule::kAtOffset, scaled(in.unsigned_leb()));
      case kOffsetSigned:
        return set(column, Rule::kAtOffset, scaled(in.signed_leb()));
      case kNegativeOffset:
        return set(column, Rule::kAtOffset, -scaled(in.unsigned_leb()));
      case kValueOffset:
        return set(column, Rule::kIsOffset, scaled(in.unsigned_leb()));
      case kValueOffsetSigned:
        return set(column, Rule::kIsOffset, scaled(in.signed_leb()));
      case kRestoreExtended:
        return restore(column);
      case kUndefine:
        return set(column, Rule::kUndefined, 0);
      case kSameValue:
        return set(column, Rule::kUnchanged, 0);
      case kMoveToRegister: {
        const unsigned source = cpu::register_in(in.unsigned_leb());
        return set(column, source < cpu::kRegisterCount ? Rule::kInRegister : Rule::kUndefined,
                   source);
      }
      case kExpression:
        return set(column, Rule::kAtExpression, skip_block(in));
      case kValueExpression:
        return set(column, Rule::kIsExpression, skip_block(in));
      default:
        return in.fail();
    }
  }

  static Address skip_block(ByteReader& in) {
    const Address block = in.position();
    in.block();
    return block;
  }

  Address scaled(std::uint64_t factored) const {
    return factored * static_cast<std::uint64_t>(cie_.data_alignment);
  }

  void advance(std::uint64_t factored) { location_ += factored * cie_.code_alignment; }

  void set(std::uint64_t column, Rule rule, Address operand) {
    const unsigned number = cpu::register_in(column);
    if (number >= cpu::kRegisterCount) return;
    row_.rule[number] = rule;
    row_.operand[number] = operand;
    if (!cpu::is_upper_half(number + 1)) return;
    row_.rule[number + 1] = rule == Rule::kInRegister ? Rule::kUndefined : rule;
    row_.operand[number + 1] = operand + (rule == Rule::kAtOffset ? sizeof(Address) : 0);
  }

  void restore(std::uint64_t column) {
    const unsigned number = cpu::register_in(column);
    if (number >= cpu::kRegisterCount) return;
    const Row& initial = *reinterpret_cast<const Row*>(initial_);
    if (!has_initial_ || initial.rule[number] == Rule::kUnspecified) {
      return set(column, Rule::kUnspecified, 0);
    }
    set(column, initial.rule[number], initial.operand[number]);
  }

  const Cie& cie_;
  Row& row_;
  Address location_;
  Address pc_;
  unsigned depth_ = 0;
  bool has_initial_ = false;
  // Raw bytes, because clearing rows that are seldom used would cost more than the whole run.
  alignas(Row) unsigned char initial_[sizeof(Row)];
  alignas(Row) unsigned char remembered_[kMaxRemembered][sizeof(Row)];
};

}  // namespace

bool find_row(const Fde& fde, Address pc, Row& row) {
  Interpreter interpreter(fde, pc, row);
  if (!interpreter.run(fde.cie.instructions)) return false;
  interpreter.keep_initial_row();
  return interpreter.run(fde.instructions) &&
         (row.cfa_expression != 0 || row.cfa_register != Row::kNoRegister);
}

bool for_each_row(const Fde& fde, FunctionRef<bool(AddressRange, const Row&)> visit) {
  Row row;
  Interpreter interpreter(fde, fde.code.begin, row);
  if (!interpreter.run(fde.cie.instructions)) return false;
  interpreter.keep_initial_row();
  ByteReader in(fde.instructions);
  for (AddressRange code{0, fde.code.begin}; code.end < fde.code.end;) {
    code = {code.end, std::min(interpreter.run_to(code.end, in), fde.code.end)};
    if (!in.ok() || !visit(code, row)) return false;
  }
  return true;
}

AddressRange expression_at(const Fde& fde, Address block) {
  const AddressRange holder =
      fde.instructions.contains(block) ? fde.instructions : fde.cie.instructions;
  return ByteReader({block, holder.end}).block();
}

}  // namespace stillpoint::dwarf
