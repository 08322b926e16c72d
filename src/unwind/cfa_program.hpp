// Runs a function's call frame instructions to learn the rules at one address.
//
// The CFA (canonical frame address) is the stack pointer's value just before the call that made
// the frame. A row says how to compute it, and from it where the caller's registers are.
#pragma once

#include <stillpoint/address.hpp>
#include <stillpoint/function_ref.hpp>

#include <cstdint>

#include "cpu/unwinding.hpp"
#include "unwind/eh_frame.hpp"

namespace stillpoint::dwarf {

// DW_CFA_*. The last three carry an operand in their low six bits.
enum Instruction : std::uint8_t {
  kNop = 0x00,
  kSetLocation = 0x01,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefine = 0x07,
  kSameValue = 0x08,
  kMoveToRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefineCfa = 0x0c,
  kDefineCfaRegister = 0x0d,
  kDefineCfaOffset = 0x0e,
  kDefineCfaExpression = 0x0f,
  kExpression = 0x10,
  kOffsetSigned = 0x11,
  kDefineCfaSigned = 0x12,
  kDefineCfaOffsetSigned = 0x13,
  kValueOffset = 0x14,
  kValueOffsetSigned = 0x15,
  kValueExpression = 0x16,
  kToggleSignature = 0x2d,  // Of the return address. A walk removes one wherever it may be.
  kArgumentsSize = 0x2e,
  kNegativeOffset = 0x2f,
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

// How to find a register's value in the caller.
enum class Rule : std::uint8_t {
  kUnspecified,  // Unchanged if the calling convention preserves it, otherwise lost.
  kUndefined,
  kUnchanged,
  kAtOffset,  // From the CFA.
  kIsOffset,
  kInRegister,
  kAtExpression,
  kIsExpression,
};

// By register number, not by column. Offsets wrap like addresses. An expression is the address of
// its counted block.
struct Row {
  static constexpr unsigned kNoRegister = cpu::kRegisterCount;

  Address cfa_offset = 0;
  Address cfa_expression = 0;  // If not zero, it stands in place of the register and offset.
  unsigned cfa_register = kNoRegister;
  Rule rule[cpu::kRegisterCount] = {};
  Address operand[cpu::kRegisterCount];  // Set along with any rule that has one.
};

// False if the instructions make no sense. Registers that the walk does not track are ignored.
bool find_row(const Fde& fde, Address pc, Row& row);

// Visits each stretch of the function with its row, in order, until `visit` returns false.
bool for_each_row(const Fde& fde, FunctionRef<bool(AddressRange, const Row&)> visit);

// The bytes of an expression that find_row reported.
AddressRange expression_at(const Fde& fde, Address block);

}  // namespace stillpoint::dwarf
