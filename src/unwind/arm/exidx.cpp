// Sections 6, 7 and 10 of the Exception Handling ABI for the Arm Architecture.
#include "unwind/arm/exidx.hpp"

#include "unwind/arm/transfers.hpp"
#include "unwind/byte_reader.hpp"

namespace stillpoint::arm {
namespace {

constexpr std::size_t kEntryBytes = 8;
constexpr std::uint32_t kCannotUnwind = 1;
constexpr std::uint8_t kFinish = 0xb0;

std::uint32_t word_at(Address at) { return dwarf::ByteReader({at, at + 4}).read<std::uint32_t>(); }

// A word that holds a signed 31-bit distance from itself.
Address target_of(Address at) { return at + sign_extended(word_at(at), 31); }

// The second word of the last entry at or below `pc`, or zero.
Address find_entry(AddressRange index, Address pc) {
  Address entry = index.begin;
  std::size_t count = index.size() / kEntryBytes;
  if (count == 0 || target_of(entry) > pc) return 0;
  for (std::size_t half; (half = count / 2) != 0; count -= half) {
    if (target_of(entry + half * kEntryBytes) <= pc) entry += half * kEntryBytes;
  }
  return entry + 4;
}

// Instructions fill each word from its top byte down.
class Instructions {
 public:
  // `words` begins with the personality: a number for one of the three compact ones, or else an
  // address. Every other known personality has a count and instructions after that.
  explicit Instructions(AddressRange words) : rest_(words), word_(rest_.read<std::uint32_t>()) {
    if (!flag(word_, 31)) {
      word_ = rest_.read<std::uint32_t>();
      left_ = 3 + 4 * field(word_, 24, 8);
    } else if (const unsigned personality = field(word_, 24, 7); personality == 0) {
      left_ = 3;
    } else if (personality <= 2) {
      left_ = 2 + 4 * field(word_, 16, 8);
    } else {
      rest_.fail();
    }
  }

  bool ok() const { return rest_.ok(); }
  std::uint8_t opcode() { return left_ == 0 ? kFinish : operand(); }
  std::uint8_t operand() {
    if (left_ == 0) return rest_.fail(), 0;
    if (left_ % 4 == 0) word_ = rest_.read<std::uint32_t>();
    return field(word_, 8 * (--left_ % 4), 8);
  }

 private:
  dwarf::ByteReader rest_;
  std::uint32_t word_;
  unsigned left_ = 0;
};

class Interpreter {
 public:
  Interpreter(AddressRange words, Path& path) : in_(words), path_(path) {}

  Undone run() {
    for (std::uint8_t code; in_.ok() && (code = in_.opcode()) != kFinish;) {
      if (!execute(code)) return Undone::kDamaged;
    }
    path_.return_to(path_.machine[pops_pc_ ? kPc : kLr]);
    return in_.ok() ? Undone::kReturned : Undone::kDamaged;
  }

 private:
  bool execute(std::uint8_t code) {
    const unsigned count = field(code, 0, 3) + 1;
    if (code < 0x40) return skip(4 * code + 4);
    if (code < 0x80) return skip(-(4 * field(code, 0, 6) + 4));
    if (code < 0x90) return pop((field(code, 0, 4) << 8 | in_.operand()) << 4);
    if (code < 0xa0) {
      path_.machine.sp() = path_.machine[field(code, 0, 4)];
      return code != 0x90 + kSp && code != 0x90 + kPc;
    }
    if (code < 0xb0) return pop(((1U << count) - 1) << 4 | field(code, 3, 1) << kLr);
    if (code >= 0xb8 && code <= 0xbf) return pop_doubles(8, count) && skip(4);
    if (code >= 0xd0 && code <= 0xd7) return pop_doubles(8, count);
    return code == 0xb2 ? skip_far() : execute_with_operand(code, in_.operand());
  }

  // The rest are spare, or for coprocessors that no CPU with VFP has.
  bool execute_with_operand(std::uint8_t code, std::uint8_t operand) {
    const unsigned first = operand >> 4;
    const unsigned count = field(operand, 0, 4) + 1;
    if (code == 0xb1) return operand < 0x10 && pop(operand);
    if (code == 0xb3) return pop_doubles(first, count) && skip(4);
    if (code == 0xc8) return pop_doubles(16 + first, count);
    return code == 0xc9 && pop_doubles(first, count);
  }

  bool skip(std::uint32_t bytes) {
    path_.machine.sp() = path_.machine.sp().plus(bytes);
    return true;
  }

  bool skip_far() {
    std::uint32_t words = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
      const std::uint8_t part = in_.operand();
      words |= field(part, 0, 7) << shift;
      if (!flag(part, 7)) return skip(0x204 + 4 * words);
    }
    return false;
  }

  bool pop(std::uint32_t registers) {
    pops_pc_ |= transfer_list(path_, kPop, registers) == Step::kReturned;
    return registers != 0;
  }

  bool pop_doubles(unsigned first, unsigned count) {
    transfer_vfp(path_, kPop, 2 * first, 2 * count);
    return first + count <= 32;
  }

  Instructions in_;
  Path& path_;
  bool pops_pc_ = false;
};

}  // namespace

Undone undo_prologue(const Exidx& tables, Address pc, Path& path) {
  const Address entry = find_entry(tables.index, pc);
  if (entry == 0 || word_at(entry) == kCannotUnwind) return Undone::kNoEntry;
  if (flag(word_at(entry), 31)) return Interpreter({entry, entry + 4}, path).run();
  const Address words = target_of(entry);
  return Interpreter({words, tables.segment_at(words).end}, path).run();
}

}  // namespace stillpoint::arm
