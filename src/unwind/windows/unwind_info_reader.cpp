// The tables describe only prologues. An epilogue is recognised by its instructions, which the ABI
// restricts to an adjustment of the stack pointer, pops, and a return or a jump. Up to and at the
// adjustment the prologue's rules still hold, so only the rest needs decoding.
#include <iterator>

#include "unwind/windows/stack_probe.hpp"
#include "unwind/windows/unwind_info.hpp"

namespace stillpoint::win64 {
namespace {

using dwarf::ByteReader;
using dwarf::Row;
using dwarf::Rule;
using dwarf::Search;

constexpr Address kWord = sizeof(Address);
constexpr unsigned kMaxChain = 32;
constexpr unsigned kMaxJumps = 4;

template <typename T>
bool read(const FunctionTable& table, Address from, T& value) {
  return table.copy(from, &value, sizeof value) == sizeof value;
}

// Lays a frame out from the stack pointer upwards.
class Layout {
 public:
  explicit Layout(Row& row) : row_(row) {}

  void skip(Address bytes) { height_ += bytes; }
  void pop(unsigned machine_number) {
    place(kGeneralColumns[machine_number], height_, false);
    skip(kWord);
  }
  void save(unsigned column, Address offset_from_base) { place(column, offset_from_base, true); }
  void set_frame(const InfoHeader& info) {
    frame_register_ = kGeneralColumns[info.frame_register];
    base_height_ = height_;
    register_height_ = height_ + Address{info.frame_offset} * kFrameUnit;
  }
  // What an interrupt pushes: the instruction pointer, two more words, then the stack pointer.
  void machine_frame() {
    place(cpu::kStackPointer, height_ + 3 * kWord, false);
    is_machine_frame_ = true;
  }

  // The return address comes next. True if the caller was interrupted instead.
  bool finish() {
    place(cpu::kInstructionPointer, height_, false);
    const Address cfa = height_ + (is_machine_frame_ ? 5 : 1) * kWord;
    row_.cfa_register = frame_register_;
    row_.cfa_offset = cfa - register_height_;
    for (unsigned number = 0; number < cpu::kRegisterCount; ++number) {
      if (row_.rule[number] == Rule::kUnspecified) continue;
      row_.operand[number] += ((from_base_ & cpu::bit(number)) != 0 ? base_height_ : 0) - cfa;
      // Compilers push and pop scratch registers just to move the stack pointer.
      if (!is_machine_frame_ && number != cpu::kInstructionPointer && !cpu::is_preserved(number)) {
        row_.rule[number] = Rule::kUnspecified;
      }
    }
    return is_machine_frame_;
  }

 private:
  void place(unsigned column, Address height, bool is_from_base) {
    unsigned number = cpu::register_in(column);
    if (number == cpu::kRegisterCount) return;
    do {
      row_.rule[number] = Rule::kAtOffset;
      row_.operand[number] = height;
      from_base_ = is_from_base ? from_base_ | cpu::bit(number) : from_base_ & ~cpu::bit(number);
      height += kWord;
    } while (cpu::is_upper_half(++number));
  }

  Row& row_;
  Address height_ = 0;
  Address base_height_ = 0;  // Where the stack pointer was when the frame register was set.
  Address register_height_ = 0;
  unsigned frame_register_ = cpu::kStackPointer;
  cpu::RegisterMask from_base_ = 0;
  bool is_machine_frame_ = false;
};

// Undoes the steps that end at or before `reached`, an offset into the prologue.
bool undo_steps(const InfoHeader& info, ByteReader codes, Address reached, Layout& layout) {
  while (!codes.at_end()) {
    const bool is_done = codes.byte() <= reached;
    const std::uint8_t code = codes.byte();
    const unsigned operation = code & 15;
    const unsigned detail = code >> 4;

    Address operand = 0;
    if (operation == kSaveFar || operation == kSaveVectorFar ||
        (operation == kAllocateLarge && detail != 0)) {
      operand = codes.read<std::uint32_t>();
    } else if (operation == kSave || operation == kSaveVector || operation == kAllocateLarge) {
      operand = codes.read<std::uint16_t>() * (operation == kSaveVector ? 2 * kWord : kWord);
    }
    if (!is_done) continue;

    switch (operation) {
      case kPush:
        layout.pop(detail);
        break;
      case kAllocateSmall:
        layout.skip((detail + 1) * kWord);
        break;
      case kAllocateLarge:
        layout.skip(operand);
        break;
      case kSetFrame:
        if (info.frame_register == 0) return false;
        layout.set_frame(info);
        break;
      case kSave:
      case kSaveFar:
        layout.save(kGeneralColumns[detail], operand);
        break;
      case kSaveVector:
      case kSaveVectorFar:
        layout.save(kFirstVectorColumn + detail, operand);
        break;
      case kMachineFrame:
        layout.skip(detail != 0 ? kWord : 0);  // An error code.
        layout.machine_frame();
        break;
      default:
        if (operation != kEpilogue || info.version < 2) return false;
    }
  }
  return codes.ok();
}

bool undo_prologue(const FunctionTable& table, FunctionEntry entry, Address pc, Layout& layout) {
  constexpr Address kAll = UINT8_MAX;
  Address reached = pc - table.base - entry.begin;
  for (unsigned links = 0; links < kMaxChain; ++links, reached = kAll) {
    // An odd offset names another entry, whose frame this code shares.
    if ((entry.info & 1) != 0) {
      if (!read(table, table.base + entry.info - 1, entry)) return false;
      continue;
    }
    InfoHeader info{};
    std::uint16_t slots[UINT8_MAX];
    const Address first_slot = table.base + entry.info + sizeof info;
    if (!read(table, table.base + entry.info, info)) return false;
    const std::size_t bytes = info.slot_count * sizeof slots[0];
    if ((info.version != 1 && info.version != 2) || table.copy(first_slot, slots, bytes) != bytes ||
        !undo_steps(info, ByteReader(AddressRange::of(slots, bytes)),
                    reached < info.prologue_bytes ? reached : kAll, layout)) {
      return false;
    }
    if ((info.flags & kChained) == 0) return true;
    if (!read(table, first_slot + align_up(bytes, sizeof(std::uint32_t)), entry)) return false;
  }
  return false;
}

// The pops at an address, and what follows them.
struct Exit {
  enum class Kind : std::uint8_t { kNone, kEpilogue, kJump };

  Kind kind = Kind::kNone;
  unsigned pop_count = 0;
  std::uint8_t popped[16] = {};
  Address target = 0;  // Of a jump with no pops before it.
};

Exit decode_exit(const FunctionTable& table, Address pc) {
  std::uint8_t bytes[40];
  ByteReader code(AddressRange::of(bytes, table.copy(pc, bytes, sizeof bytes)));
  Exit exit;
  std::uint8_t prefix = 0;
  std::uint8_t opcode = 0;
  for (;;) {
    opcode = code.byte();
    prefix = (opcode & 0xf0) == 0x40 || opcode == 0xf2 || opcode == 0xf3 ? opcode : 0;
    if (prefix != 0) opcode = code.byte();
    if ((opcode & 0xf8) != 0x58 || exit.pop_count == std::size(exit.popped)) break;
    exit.popped[exit.pop_count++] = (opcode & 7) | (prefix & 1) << 3;
  }

  if (opcode == 0xc3 || opcode == 0xc2) {
    exit.kind = Exit::Kind::kEpilogue;
  } else if (opcode == 0xe9 || opcode == 0xeb) {
    const Address distance = opcode == 0xe9 ? code.read<std::int32_t>() : code.read<std::int8_t>();
    exit.target = pc + (code.position() - address_of(bytes)) + distance;
    exit.kind = exit.pop_count != 0 ? Exit::Kind::kEpilogue : Exit::Kind::kJump;
  } else if (opcode == 0xff) {
    // A switch jumps through a register too. A tail call is marked by REX.W, or goes by an import.
    const std::uint8_t form = code.byte();
    const bool leaves = (prefix & 0xf8) == 0x48 || form == 0x25 || exit.pop_count != 0;
    if ((form & 0x38) == 0x20 && leaves) exit.kind = Exit::Kind::kEpilogue;
  }
  return code.ok() ? exit : Exit{};
}

}  // namespace

Search find_entry(const FunctionTable& table, Address pc, FunctionEntry& entry) {
  const Address offset = pc - table.base;
  for (std::size_t low = 0, high = table.count; low < high;) {
    const std::size_t index = table.is_sorted ? low + (high - low) / 2 : low;
    if (!read(table, table.entries + index * sizeof entry, entry)) return Search::kDamaged;
    if (entry.begin <= offset && offset < entry.end) return Search::kFound;
    if (table.is_sorted && offset < entry.begin) {
      high = index;
    } else {
      low = index + 1;
    }
  }
  return Search::kAbsent;
}

Search find_row(const FunctionTable& table, RowQuery& query) {
  Address pc = query.pc;
  Exit exit = decode_exit(table, pc);
  // The cache does not tell an instruction from the last byte of a call that looks like one.
  if (exit.kind != Exit::Kind::kNone) query.may_cache = false;
  if (!query.interrupted) exit = {};

  // A jump changes no register, so its rules are its target's. That serves for a tail call and for
  // a jump to a function's cold part alike, which the instruction alone cannot tell apart.
  for (unsigned jumps = 0; exit.kind == Exit::Kind::kJump && jumps < kMaxJumps; ++jumps) {
    pc = exit.target;
    exit = decode_exit(table, pc);
  }

  Layout layout(query.row);
  FunctionEntry entry{};
  if (exit.kind == Exit::Kind::kEpilogue) {
    for (unsigned i = 0; i < exit.pop_count; ++i) layout.pop(exit.popped[i]);
  } else if (const Search search = find_entry(table, pc, entry); search == Search::kFound) {
    if (!undo_prologue(table, entry, pc, layout)) return Search::kDamaged;
  } else if (search == Search::kAbsent && query.interrupted) {
    query.may_cache = false;
    const auto read_code = [&](Address from, auto& bytes) { return read(table, from, bytes); };
    layout.skip(words_of_stack_probe(pc, read_code).value_or(0) * kWord);
  } else {
    return search;
  }
  query.fde.cie.is_signal_frame = layout.finish();
  return Search::kFound;
}

}  // namespace stillpoint::win64
